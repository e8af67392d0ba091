#include "launcher/options/command_line.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "config/foreign_settings.hpp"
#include "launcher/environment.hpp"
#include "launcher/options/options.hpp"

namespace railmpi::launcher {
namespace {

// The MPI standard writes -host and -wdir, so one dash is as good as two.
std::string_view bare_name(std::string_view flag) {
  flag = flag.substr(0, flag.find('='));
  return flag.substr(flag.starts_with("--") ? 2 : 1);
}

const Option* find_among(std::span<const Option> options, std::string_view word) {
  if (!word.starts_with('-')) return nullptr;
  for (const Option& option : options) {
    if (std::ranges::count(option.flags, bare_name(word), bare_name) != 0) return &option;
  }
  return nullptr;
}

std::string describe_options(std::span<const Option> options) {
  constexpr std::size_t kColumn = 28;
  std::string text;
  for (const Option& option : options) {
    std::string usage(trim(fmt::format("{} {}", join(option.flags, ", "), option.value_name)));
    if (usage.size() >= kColumn) usage += '\n' + std::string(kColumn + 2, ' ');
    text += fmt::format("  {:<{}} {}\n", usage, kColumn, option.help);
  }
  return text;
}

// The ranks translate the parameters, as they do under Open MPI's own mpirun.
void pass_on_mca_parameters(CommandLine& line) {
  if (line.mca_parameters.empty()) return;
  Environment given;
  given.set("OMPI_MCA_pml", Environment::of_this_process().get("OMPI_MCA_pml"));
  for (const std::string& parameter : line.mca_parameters) {
    line.rank_variables.push_back(fmt::format("{}{}", kMcaPrefix, parameter));
  }
  given.set_all(line.rank_variables);
  std::vector<std::string> unused = line.mca_parameters;
  Settings trial;
  for (const SettingChoice& choice :
       foreign_choices([&](const std::string& name) { return given.get(name); })) {
    trial.choose(choice);
    const std::string_view parameter = std::string_view(choice.source).substr(kMcaPrefix.size());
    const std::string_view name = parameter.substr(0, parameter.find('=') + 1);
    std::erase_if(unused, [&](const std::string& other) {
      // The pml decides what a btl list means.
      return other.starts_with(name) || (name == "btl=" && other.starts_with("pml="));
    });
  }
  if (unused.empty()) return;
  line.remarks.push_back(fmt::format("ignoring --mca parameters that change nothing here: {}",
                                     printable(join(unused, " "))));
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
    pass_on_mca_parameters(line_);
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

  // A foreign option may take more values than our own of the same name.
  const Option* find_option(std::string_view word) const {
    const Option* foreign = find_among(foreign_, word);
    return foreign != nullptr ? foreign : find_among(own_, word);
  }

  [[noreturn]] void refuse_option(std::string_view word) const {
    const std::string_view flag = word.substr(0, word.find('='));
    std::vector<std::string> flags;
    for (const std::vector<Option>* options : {&own_, &foreign_}) {
      for (const Option& option : *options) {
        flags.insert(flags.end(), option.flags.begin(), option.flags.end());
      }
    }
    const std::string hint = suggestion(flag, flags);
    fail("unknown option {}{}", in_quotes(flag), hint.empty() ? "; see mpiexec --help" : hint);
  }

  void read_options() {
    while (line_.action == CommandLine::Action::kRun && !take_if("--") && !rest_.empty() &&
           rest_.front().starts_with('-')) {
      const std::string& word = take();
      const Option* option = find_option(word);
      if (option == nullptr) refuse_option(word);
      given_.insert(find_among(own_, word));
      option->apply(line_, read_value(*option, word));
    }
  }

  std::string read_value(const Option& option, const std::string& word) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) return word.substr(equals + 1);
    if (option.value_name.empty()) return "on";
    if (!rest_.empty() && find_option(rest_.front()) == nullptr) {
      const std::string& value = take();
      if (!option.takes_pair() || value.find('=') != std::string::npos) return value;
      if (!rest_.empty()) return value + '=' + take();
    }
    fail("{} needs a value: {} {}", word, word, option.value_name);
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
    const Option* option = find_among(own_, word);
    if (option == nullptr || given_.contains(option)) return false;
    const std::string& flag = option->flags.front();
    if (flag == "-n") return parse_integer(next, 1, kMostRanks).has_value();
    if (flag == "-x") return next.find('=') != std::string_view::npos;
    return flag != "--help" && flag != "--version";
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

  const std::vector<Option> own_ = own_options();
  const std::vector<Option> foreign_ = foreign_options();
  std::span<const std::string> rest_;
  std::set<const Option*> given_;
  CommandLine line_;
};

}  // namespace

CommandLine parse_command_line(std::span<const std::string> arguments, Settings settings) {
  return Parser(arguments, std::move(settings)).parse();
}

std::string help_text() {
  const std::span<const Setting> settings = all_settings();
  return fmt::format(
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Runs an MPI job: on this host, on others over ssh, or in a Slurm allocation.\n\n"
      "Options:\n{0}\n"
      "The options from {1} to {2} are variables too: {1} is {3}.\n\n"
      "Options of other launchers:\n{4}",
      describe_options(own_options()), settings.front().flag(), settings.back().flag(),
      settings.front().variable(), describe_options(foreign_options()));
}

}  // namespace railmpi::launcher
