#include "launcher/hosts/slurm_notation.hpp"

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/hosts/hosts.hpp"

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

// "gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:4)" is "--gpus=3".
std::string options_for_devices(std::string_view resources) {
  std::map<std::string_view, std::int64_t> counts;
  for (std::string_view entry : split(resources, ')')) {
    if (entry.starts_with(',')) entry.remove_prefix(1);
    const std::vector<std::string_view> fields = split(entry.substr(0, entry.find('(')), ':');
    const auto count = parse_integer(fields.back(), 1, INT_MAX);
    if (count && fields.size() > 1) counts[fields.front()] += *count;
  }
  if (counts.empty()) return "--gres=none";
  // Slurm refuses a --gres of more than each of the job's nodes has, but not such a --gpus.
  const auto gpus = counts.extract("gpu");
  std::vector<std::string> others;
  for (const auto& [name, count] : counts) others.push_back(fmt::format("{}:{}", name, count));
  return (gpus ? fmt::format("--gpus={} ", gpus.mapped()) : "") +
         (others.empty() ? "" : "--gres=" + join(others, ","));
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

std::map<std::string, std::string> devices_of_nodes(std::string_view details,
                                                    std::string_view job) {
  std::map<std::string, std::string> devices;
  bool is_ours = false;
  for (const std::string_view line : split(details, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    const auto value = [&](std::string_view key) {
      const auto word =
          std::ranges::find_if(words, [&](auto each) { return each.starts_with(key); });
      return word == words.end() ? "" : word->substr(key.size());
    };
    if (line.starts_with("JobId=")) is_ours = value("JobId=") == job;
    if (!is_ours || !trim(line).starts_with("Nodes=")) continue;
    const std::string options = options_for_devices(value("GRES="));
    for (const std::string& node : expand_node_list(value("Nodes="))) devices[node] = options;
  }
  return devices;
}

}  // namespace railmpi::launcher
