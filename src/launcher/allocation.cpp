#include "launcher/allocation.hpp"

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

// Slurm's own limit on a range.
constexpr std::size_t kMostNodes = 1 << 16;
constexpr std::size_t kLongestNodeName = 255;

void check_node_count(std::size_t count) {
  if (count > kMostNodes) fail("it names more than {} nodes", kMostNodes);
}

// "08-10,15".
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const auto first = parse_integer(ends.front(), 0, INT_MAX);
    const auto last = parse_integer(ends.back(), first.value_or(0), INT_MAX);
    if (!first || !last || ends.size() > 2) fail("{} is not a range", in_quotes(range));
    check_node_count(numbers.size() + (*last - *first + 1));
    for (std::int64_t number = *first; number <= *last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
    }
  }
  return numbers;
}

std::vector<std::string> each_with_each(std::span<const std::string> heads,
                                        std::span<const std::string> tails) {
  check_node_count(heads.size() * tails.size());
  std::vector<std::string> names;
  for (const std::string& head : heads) {
    for (const std::string& tail : tails) {
      if (names.emplace_back(head + tail).size() > kLongestNodeName) fail("a name is too long");
    }
  }
  return names;
}

// Takes "rack[1-2]n[1-4]" and its comma from the front of `list`.
std::vector<std::string> expand_first_pattern(std::string_view& list) {
  std::vector<std::string> names{""};
  while (!list.empty() && list.front() != ',') {
    const bool is_range = list.front() == '[';
    const std::size_t end = is_range ? list.find(']') : list.find_first_of("[,");
    if (is_range && end == std::string_view::npos) fail("a ']' is missing");
    names = each_with_each(names, is_range ? expand_ranges(list.substr(1, end - 1))
                                           : std::vector{std::string(list.substr(0, end))});
    list.remove_prefix(is_range ? end + 1 : std::min(end, list.size()));
  }
  if (!list.empty()) list.remove_prefix(1);
  return names;
}

// "4(x2),1" is 4, 4 and 1. Empty unless there is one for each node.
std::vector<int> expand_counts(std::string_view list, std::size_t nodes) {
  std::vector<int> counts;
  for (const std::string_view entry : split(list, ',')) {
    const std::size_t mark = entry.ends_with(')') ? entry.find("(x") : std::string_view::npos;
    const std::string_view repeats =
        mark == std::string_view::npos ? "1" : entry.substr(mark + 2, entry.size() - mark - 3);
    const auto count = parse_integer(entry.substr(0, mark), 1, kMostRanks);
    const auto times = parse_integer(repeats, 1, static_cast<std::int64_t>(nodes - counts.size()));
    if (!count || !times) return {};
    counts.insert(counts.end(), *times, static_cast<int>(*count));
  }
  return counts.size() == nodes ? counts : std::vector<int>();
}

std::vector<int> slots_of_nodes(const Environment& environment, std::size_t nodes) {
  std::vector<int> slots = expand_counts(environment.get("SLURM_TASKS_PER_NODE"), nodes);
  if (!slots.empty()) return slots;
  // Inside a step, the tasks are counted for that step's nodes alone.
  slots = expand_counts(environment.get("SLURM_JOB_CPUS_PER_NODE"), nodes);
  slots.resize(nodes);
  const auto each = parse_integer(environment.get("SLURM_CPUS_PER_TASK"), 1, INT_MAX).value_or(1);
  for (int& count : slots) count = std::max(count / static_cast<int>(each), 1);
  return slots;
}

}  // namespace

std::vector<std::string> expand_node_list(std::string_view list) {
  std::vector<std::string> nodes;
  while (!list.empty()) {
    for (std::string& name : expand_first_pattern(list)) {
      if (!is_plain_name(name)) fail("{} is not the name of a node", in_quotes(name));
      nodes.push_back(std::move(name));
    }
    check_node_count(nodes.size());
  }
  return nodes;
}

Allocation read_allocation(const Environment& environment) {
  if (environment.get("SLURM_JOB_ID").empty()) return {};
  std::vector<std::string> nodes;
  try {
    nodes = expand_node_list(environment.get("SLURM_JOB_NODELIST"));
  } catch (const Error& error) {
    fail("cannot read SLURM_JOB_NODELIST: {}", error.what());
  }
  const std::vector<int> slots = slots_of_nodes(environment, nodes.size());
  Allocation allocation{{}, to_lower(environment.get("SLURMD_NODENAME"))};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    allocation.hosts.push_back({to_lower(nodes[i]), "", slots[i], nodes[i]});
  }
  return allocation;
}

std::vector<std::string> srun_command(std::string_view node) {
  return {"srun",
          fmt::format("--nodelist={}", node),
          "--nodes=1",
          "--ntasks=1",
          "--whole",
          "--overlap",
          "--mpi=none",
          "--cpu-bind=none",
          "--quiet",
          "--unbuffered",
          "--job-name=railmpi"};
}

void remove_srun_options(Environment& environment) {
  environment.remove(
      "SRUN_* SLURM_NTASKS_PER_* SLURM_CPUS_PER_* SLURM_TRES_PER_TASK SLURM_GPUS_PER_TASK "
      "SLURM_CPU_BIND* SLURM_MEM_BIND* SLURM_DISTRIBUTION SLURM_HOSTFILE SLURM_EXACT SLURM_HINT "
      "SLURM_LABELIO SLURM_STD*");
}

}  // namespace railmpi::launcher
