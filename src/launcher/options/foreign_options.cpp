// The options of Open MPI's mpirun and of Hydra, in terms of ours. docs/migrating.md lists them.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "launcher/options/options.hpp"

namespace railmpi::launcher {
namespace {

Option::Apply same_as(std::string_view flag) {
  return
      [flag](CommandLine& line, const std::string& value) { apply_own_option(line, flag, value); };
}

void do_nothing(CommandLine& /*line*/, const std::string& /*value*/) {}

Placement& placement_of(CommandLine& line) { return line.segments.back().placement; }

void set_ranks_per(CommandLine& line, Part part, std::string_view count) {
  const auto ranks = parse_integer(trim(count), 1, kMostRanks);
  if (!ranks) fail("{} is not a number of ranks from 1 to {}", in_quotes(count), kMostRanks);
  placement_of(line).ranks_per_part = static_cast<int>(*ranks);
  placement_of(line).part = part;
}

template <Part Chosen>
void set_ranks_per_part(CommandLine& line, const std::string& count) {
  set_ranks_per(line, Chosen, count);
}

void set_one_per_host(CommandLine& line, const std::string& /*value*/) {
  set_ranks_per(line, Part::kHost, "1");
}

void deal_in_turns(CommandLine& line, const std::string& /*value*/) {
  placement_of(line).in_turns = true;
}

std::optional<Part> part_named(std::string_view name) {
  if (name == "node") return Part::kHost;
  if (name == "socket" || name == "package") return Part::kPackage;
  if (name == "numa") return Part::kNuma;
  if (name == "core") return Part::kCore;
  if (name == "hwthread") return Part::kHwthread;
  return std::nullopt;
}

bool is_cache(std::string_view name) {
  return name == "l1cache" || name == "l2cache" || name == "l3cache";
}

// "ppr:2:socket:PE=4,SPAN" has five.
std::vector<std::string> policy_words(std::string_view value) {
  std::string text = to_lower(value);
  std::ranges::replace(text, ',', ':');
  const std::vector<std::string_view> words = split(text, ':');
  return {words.begin(), words.end()};
}

void apply_modifiers(CommandLine& line, std::string_view flag, std::span<const std::string> words) {
  constexpr auto kNeedless =
      std::to_array<std::string_view>({"oversubscribe", "nooversubscribe", "overload-allowed",
                                       "overload", "if-supported", "span", "corecpus"});
  for (const std::string& word : words) {
    if (word.starts_with("pe=")) {
      apply_own_option(line, "--cpus-per-rank", word.substr(3));
    } else if (word == "hwtcpus") {
      apply_own_option(line, "--bind-to", "hwthread");
    } else if (word == "report") {
      apply_own_option(line, "--report-bindings", "on");
    } else if (parse_integer(word, 1, kMostRanks)) {
      apply_own_option(line, "--cpus-per-rank", word);
    } else if (std::ranges::find(kNeedless, word) == kNeedless.end()) {
      fail("{} has no modifier {}", flag, in_quotes(word));
    }
  }
}

void map_by(CommandLine& line, const std::string& value) {
  const std::vector<std::string> words = policy_words(value);
  const std::string& policy = words.front();
  std::size_t used = 1;
  if (policy == "ppr" && words.size() >= 3 && part_named(words[2])) {
    set_ranks_per(line, *part_named(words[2]), words[1]);
    used = 3;
  } else if (part_named(policy) || is_cache(policy) || policy == "slot" || policy.empty()) {
    placement_of(line).in_turns = policy == "node";
  } else {
    fail(
        "--map-by {} is not supported; use slot, node, core, hwthread, numa or package, or "
        "ppr:N: and one of the last five",
        in_quotes(value));
  }
  apply_modifiers(line, "--map-by", std::span(words).subspan(used));
}

void rank_by(CommandLine& line, const std::string& value) {
  const std::vector<std::string> words = policy_words(value);
  const std::string& policy = words.front();
  const bool is_known =
      part_named(policy) || is_cache(policy) || policy == "slot" || policy == "fill";
  if (!is_known || (words.size() > 1 && words[1] != "fill")) {
    fail("--rank-by {} is not supported; use slot or node", in_quotes(value));
  }
  placement_of(line).numbering = policy == "node" ? Numbering::kInTurns : Numbering::kHostByHost;
}

void bind_to(CommandLine& line, const std::string& value) {
  const std::vector<std::string> words = policy_words(value);
  if (is_cache(words.front())) {
    line.remarks.push_back(
        fmt::format("--bind-to {}: the ranks divide the cores evenly instead", words.front()));
  }
  apply_own_option(line, "--bind-to", is_cache(words.front()) ? "auto" : words.front());
  apply_modifiers(line, "--bind-to", std::span(words).subspan(1));
}

void use_hardware_threads(CommandLine& line, const std::string& /*value*/) {
  if (line.settings.bind_to == Binding::kAuto) line.settings.bind_to = Binding::kHwthread;
}

std::string checked_pair(std::string pair) {
  if (pair.starts_with('=') || pair.find('=') == std::string::npos) {
    fail("{} is not a name and a value", in_quotes(pair));
  }
  return pair;
}

void set_for_all(CommandLine& line, const std::string& pair) {
  line.segments.front().variables.push_back(checked_pair(pair));
}

void set_for_program(CommandLine& line, const std::string& pair) {
  line.segments.back().own_variables.push_back(checked_pair(pair));
}

void set_mca_parameter(CommandLine& line, const std::string& pair) {
  line.mca_parameters.push_back(checked_pair(pair));
}

}  // namespace

std::vector<Option> foreign_options() {
  constexpr std::string_view kAlways = "Accepted; it is always so.";
  return {
      {{"-c"}, "N", "The same as -n.", same_as("-n")},
      {{"-H", "-hosts"}, "LIST", "The same as --host.", same_as("--host")},
      {{"-f", "-machinefile", "--default-hostfile"},
       "FILE",
       "The same as --hostfile.",
       same_as("--hostfile")},
      {{"-wd"}, "DIR", "The same as --wdir.", same_as("--wdir")},
      {{"-ppn", "-N", "-npernode", "-perhost"},
       "N",
       "Give each host N slots.",
       set_ranks_per_part<Part::kHost>},
      {{"-npersocket"},
       "N",
       "Give each host N slots for each package.",
       set_ranks_per_part<Part::kPackage>},
      {{"-pernode"}, "", "Give each host one slot.", set_one_per_host},
      {{"-bynode", "-rr"}, "", "Deal the ranks to the hosts in turns.", deal_in_turns},
      {{"--map-by"},
       "POLICY",
       "Place the ranks by slot, by node, or as in ppr:2:package:PE=4.",
       map_by},
      {{"--rank-by"}, "POLICY", "Number the ranks host by host, or with node in turns.", rank_by},
      {{"--bind-to"}, "WHAT:MODIFIER", "As above; core:2 gives each rank two cores.", bind_to},
      {{"--cpus-per-proc"}, "N", "The same as --cpus-per-rank.", same_as("--cpus-per-rank")},
      {{"--use-hwthread-cpus"}, "", "The same as --bind-to hwthread.", use_hardware_threads},
      {{"-genv"}, "NAME VALUE", "Set a variable for all ranks.", set_for_all},
      {{"-env"}, "NAME VALUE", "Set a variable for the ranks of one program.", set_for_program},
      {{"--mca", "-gmca", "--omca", "--prtemca", "--pmixmca"},
       "NAME VALUE",
       "Take an Open MPI parameter as the setting that means the same.",
       set_mca_parameter},
      {{"-l", "-prepend-rank"}, "", "The same as --tag-output.", same_as("--tag-output")},
      {{"-launcher-exec"}, "COMMAND", "The same as --ssh.", same_as("--ssh")},
      {{"-V"}, "", "The same as --version.", same_as("--version")},
      {{"--oversubscribe", "--allow-run-as-root"}, "", kAlways, do_nothing},
      {{"-genvall", "-envall", "-q", "--quiet"}, "", kAlways, do_nothing},
      {{"-genvlist", "-envlist"}, "LIST", "Accepted; every variable is passed on.", do_nothing},
  };
}

}  // namespace railmpi::launcher
