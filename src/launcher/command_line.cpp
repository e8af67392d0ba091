#include "launcher/command_line.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

struct Option {
  std::string flag;
  std::string alias;
  std::string_view value_name;  // empty if it needs no value
  std::string_view help;
  std::function<void(CommandLine&, const std::string& value)> apply;
};

void set_ranks(CommandLine& line, const std::string& value) {
  const auto ranks = parse_integer(trim(value), 1, kMostRanks);
  if (!ranks) fail("-n needs a number of ranks from 1 to {}, not {}", kMostRanks, in_quotes(value));
  line.segments.back().ranks = static_cast<int>(*ranks);
}

template <auto Read>
void add_hosts(CommandLine& line, const std::string& value) {
  for (Host& host : Read(value)) line.segments.back().hosts.push_back(std::move(host));
}

void add_variable(CommandLine& line, const std::string& value) {
  if (value.empty() || value.starts_with('=') || value.starts_with('-')) {
    fail("-x needs NAME or NAME=VALUE, not {}", in_quotes(value));
  }
  if (value.find('=') != std::string::npos) {
    line.segments.back().variables.push_back(value);
  } else if (const char* ours = std::getenv(value.c_str())) {
    line.segments.back().variables.push_back(value + '=' + ours);
  } else {
    line.remarks.push_back(fmt::format("-x {}: that variable is not set", printable(value)));
  }
}

void set_directory(CommandLine& line, const std::string& value) {
  if (value.empty()) fail("--wdir needs a directory");
  line.segments.back().directory = value;
}

template <CommandLine::Action Chosen>
void set_action(CommandLine& line, const std::string& /*value*/) {
  line.action = Chosen;
}

Option option_for(const Setting& setting) {
  const auto apply = [&setting](CommandLine& line, const std::string& value) {
    line.settings.choose({&setting, value, SettingChoice::Layer::kFlag, setting.flag()});
    if (setting.reader != Setting::Reader::kRanks) return;
    line.rank_variables.push_back(setting.variable() + '=' + value);
    // To the ranks this flag is one more variable, which its rival's would contradict.
    if (const Setting* rival = find_setting(setting.rival)) {
      line.rank_variables.push_back(rival->variable() + '=');
    }
  };
  return {setting.flag(), "", setting.value_name, setting.help, apply};
}

std::vector<Option> all_options() {
  std::vector<Option> options{
      {"-n", "-np", "N", "Start N ranks. The default is one for each slot.", set_ranks},
      {"--host", "", "LIST", "Run on these hosts: a,b:4 gives a one slot and b four.",
       add_hosts<parse_host_list>},
      {"--hostfile", "", "FILE", "Run on the hosts in FILE, one on each line.",
       add_hosts<read_hostfile>},
      {"-x", "", "NAME[=VALUE]", "Set a variable for the ranks.", add_variable},
      {"--wdir", "", "DIR", "Start the ranks in DIR.", set_directory},
  };
  for (const Setting& setting : all_settings()) options.push_back(option_for(setting));
  options.push_back(
      {"--help", "-h", "", "Show this text.", set_action<CommandLine::Action::kHelp>});
  options.push_back(
      {"--version", "", "", "Show the version.", set_action<CommandLine::Action::kVersion>});
  return options;
}

// The MPI standard writes -host and -wdir, so one dash is as good as two.
std::string_view bare_name(std::string_view flag) {
  flag = flag.substr(0, flag.find('='));
  return flag.substr(flag.starts_with("--") ? 2 : 1);
}

class Parser {
 public:
  Parser(std::span<const std::string> arguments, Settings settings) : rest_(arguments) {
    line_.settings = std::move(settings);
  }

  CommandLine parse() && {
    do {
      line_.segments.emplace_back();
      read_options();
      if (line_.action != CommandLine::Action::kRun) return std::move(line_);
      read_command();
    } while (take_if(":"));
    if (line_.settings.bind_to == Binding::kNone && line_.settings.cpus_per_rank) {
      fail("--cpus-per-rank binds the ranks, so it cannot go with --bind-to none");
    }
    hint_at_misplaced_option();
    return std::move(line_);
  }

 private:
  const std::string& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  bool take_if(std::string_view word) {
    if (rest_.empty() || rest_.front() != word) return false;
    take();
    return true;
  }

  const Option* find_option(std::string_view word) const {
    if (!word.starts_with('-')) return nullptr;
    const auto found = std::find_if(options_.begin(), options_.end(), [&](const Option& option) {
      return bare_name(word) == bare_name(option.flag) ||
             (!option.alias.empty() && bare_name(word) == bare_name(option.alias));
    });
    return found == options_.end() ? nullptr : &*found;
  }

  [[noreturn]] void refuse_option(std::string_view word) const {
    const std::string_view flag = word.substr(0, word.find('='));
    std::vector<std::string> flags(options_.size());
    std::transform(options_.begin(), options_.end(), flags.begin(), std::mem_fn(&Option::flag));
    const std::string hint = suggestion(flag, flags);
    fail("unknown option {}{}", in_quotes(flag), hint.empty() ? "; see mpiexec --help" : hint);
  }

  void read_options() {
    while (line_.action == CommandLine::Action::kRun && !take_if("--") && !rest_.empty() &&
           rest_.front().starts_with('-')) {
      const std::string& word = take();
      const Option* option = find_option(word);
      if (option == nullptr) refuse_option(word);
      given_.insert(option);
      if (const std::size_t equals = word.find('='); equals != std::string::npos) {
        option->apply(line_, word.substr(equals + 1));
      } else if (option->value_name.empty()) {
        option->apply(line_, "on");
      } else if (rest_.empty() || find_option(rest_.front()) != nullptr) {
        fail("{} needs a value: {} {}", word, word, option->value_name);
      } else {
        option->apply(line_, take());
      }
    }
  }

  void read_command() {
    std::vector<std::string>& command = line_.segments.back().command;
    while (!rest_.empty() && rest_.front() != ":") command.push_back(take());
    if (command.empty() || command.front().empty()) {
      fail("no program to run{}; see mpiexec --help",
           line_.segments.size() > 1 ? " after ':'" : "");
    }
  }

  // Programs have options of the same names, so this spares those that were probably meant for
  // them.
  bool looks_misplaced(std::string_view word, std::string_view next) const {
    const Option* option = find_option(word);
    if (option == nullptr || given_.contains(option)) return false;
    if (option->flag == "-n") return parse_integer(next, 1, kMostRanks).has_value();
    if (option->flag == "-x") return next.find('=') != std::string_view::npos;
    return option->flag != "--help" && option->flag != "--version";
  }

  void hint_at_misplaced_option() {
    for (const Segment& segment : line_.segments) {
      const std::vector<std::string>& command = segment.command;
      for (std::size_t i = 1; i < command.size() && command[i] != "--"; ++i) {
        if (!looks_misplaced(command[i], i + 1 < command.size() ? command[i + 1] : "")) continue;
        line_.remarks.push_back(
            fmt::format("hint: {} follows the program's name, so it goes to {}; mpiexec's options "
                        "come before it",
                        in_quotes(command[i]), in_quotes(command.front())));
        return;
      }
    }
  }

  const std::vector<Option> options_ = all_options();
  std::span<const std::string> rest_;
  std::set<const Option*> given_;
  CommandLine line_;
};

}  // namespace

CommandLine parse_command_line(std::span<const std::string> arguments, Settings settings) {
  return Parser(arguments, std::move(settings)).parse();
}

std::string help_text() {
  std::string text =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Runs an MPI job, on this host or on others over ssh.\n\n";
  for (const Option& option : all_options()) {
    const std::string usage =
        fmt::format("{}{}{} {}", option.flag, option.alias.empty() ? "" : ", ", option.alias,
                    option.value_name);
    text += fmt::format("  {:<28} {}\n", usage, option.help);
  }
  const std::span<const Setting> settings = all_settings();
  return text + fmt::format("\nThe options from {} to {} are variables too: {} is {}.\n",
                            settings.front().flag(), settings.back().flag(),
                            settings.front().flag(), settings.front().variable());
}

}  // namespace railmpi::launcher
