#include "topology/cpu_places.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "base/text.hpp"

namespace railmpi {
namespace {

using std::filesystem::path;

// Empty if there is no such file.
std::string word_in(const path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// `list` names the CPUs of the part that has the first of `cpus`, such as "0-3,8".
CpuPlace place_in(std::string_view kind, const std::string& list, std::span<const int> cpus) {
  constexpr int kMost = std::numeric_limits<int>::max();
  std::optional<int> lowest;
  std::ptrdiff_t held = 0;
  for (const std::string_view range : split(list, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = parse_integer(range.substr(0, dash), 0, kMost);
    const auto last = dash == range.npos ? first : parse_integer(range.substr(dash + 1), 0, kMost);
    if (!first || !last) return {kind};
    if (!lowest) lowest = static_cast<int>(*first);
    held += std::ranges::count_if(cpus, [&](int cpu) { return *first <= cpu && cpu <= *last; });
  }
  return {kind, lowest.has_value(), held == std::ssize(cpus) ? lowest : std::nullopt};
}

// The CPU list of the first entry of `folder` that starts with `prefix` and is `wanted`.
template <typename Wanted>
std::string list_of_entry(const path& folder, std::string_view prefix, const char* file,
                          const Wanted& wanted) {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (entry.path().filename().string().starts_with(prefix) && wanted(entry.path())) {
      return word_in(entry.path() / file);
    }
  }
  return {};
}

}  // namespace

CpuPlaces cpu_places(std::span<const int> cpus, const path& root) {
  const path cpu = root / fmt::format("sys/devices/system/cpu/cpu{}", cpus.front());
  const auto cache = [&](std::string_view level) {
    return list_of_entry(cpu / "cache", "index", "shared_cpu_list", [&](const path& entry) {
      return word_in(entry / "level") == level && word_in(entry / "type") != "Instruction";
    });
  };
  const std::string node = list_of_entry(cpu, "node", "cpulist", [](const path&) { return true; });
  return {CpuPlace{"Machine", true, 0},
          place_in("Package", word_in(cpu / "topology/core_siblings_list"), cpus),
          place_in("NUMANode", node, cpus),
          place_in("L3Cache", cache("3"), cpus),
          place_in("L2Cache", cache("2"), cpus),
          place_in("L1Cache", cache("1"), cpus),
          place_in("Core", word_in(cpu / "topology/thread_siblings_list"), cpus),
          place_in("PU", std::to_string(cpus.front()), cpus)};
}

}  // namespace railmpi
