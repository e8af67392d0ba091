#include "launcher/options/options.hpp"

#include <cstdlib>

#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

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

// What the variable and earlier flags have given. Config files are left out, since each rank reads
// those of its own host.
std::string list_so_far(const CommandLine& line, const Setting& setting) {
  const std::string prefix = setting.variable() + '=';
  const char* inherited = std::getenv(setting.variable().c_str());
  std::string list = inherited != nullptr ? inherited : "";
  for (const std::string& assignment : line.rank_variables) {
    if (assignment.starts_with(prefix)) list = assignment.substr(prefix.size());
  }
  return list.empty() ? list : list + ',';
}

Option option_for(const Setting& setting) {
  const auto apply = [&setting](CommandLine& line, const std::string& value) {
    line.settings.choose({&setting, value, SettingChoice::Layer::kFlag, setting.flag()});
    if (setting.reader != Setting::Reader::kRanks) return;
    const std::string earlier = setting.accumulates ? list_so_far(line, setting) : "";
    line.rank_variables.push_back(setting.variable() + '=' + earlier + value);
    // To the ranks this flag is one more variable, which its rival's would contradict.
    if (const Setting* rival = find_setting(setting.rival)) {
      line.rank_variables.push_back(rival->variable() + '=');
    }
  };
  return {{setting.flag()}, setting.value_name, setting.help, apply};
}

}  // namespace

std::vector<Option> own_options() {
  std::vector<Option> options{
      {{"-n", "-np"}, "N", "Start N ranks. The default is one for each slot.", set_ranks},
      {{"--host"},
       "LIST",
       "Run on these hosts: a,b:4 gives a one slot and b four.",
       add_hosts<parse_host_list>},
      {{"--hostfile"},
       "FILE",
       "Run on the hosts in FILE, one on each line.",
       add_hosts<read_hostfile>},
      {{"-x"}, "NAME[=VALUE]", "Set a variable for the ranks.", add_variable},
      {{"--wdir"}, "DIR", "Start the ranks in DIR.", set_directory},
  };
  for (const Setting& setting : all_settings()) options.push_back(option_for(setting));
  options.push_back(
      {{"--help", "-h"}, "", "Show this text.", set_action<CommandLine::Action::kHelp>});
  options.push_back(
      {{"--version"}, "", "Show the version.", set_action<CommandLine::Action::kVersion>});
  return options;
}

void apply_own_option(CommandLine& line, std::string_view flag, const std::string& value) {
  for (const Option& option : own_options()) {
    if (option.flags.front() == flag) return option.apply(line, value);
  }
  fail(ErrorClass::kIntern, "mpiexec has no option {}", flag);
}

}  // namespace railmpi::launcher
