#include "memory/memory_left.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/bytes.hpp"
#include "base/system/control_groups.hpp"
#include "memory/address_space.hpp"

namespace railmpi {
namespace {

// What one version of control groups calls things.
struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr MemoryFiles kMemoryFiles[] = {
    {"/memory.max", "/memory.current", "active_file", "inactive_file"},
    {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_active_file",
     "total_inactive_file"},
};

// The number that follows a word, or else the one that the file starts with.
std::optional<std::size_t> figure_in(const std::string& path, std::string_view name = {}) {
  std::ifstream file(path);
  for (std::string word; word != name && file >> word;) {
  }
  std::size_t figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

}  // namespace

std::size_t memory_left(const std::string& root) {
  const std::optional<std::size_t> available = figure_in(root + "/proc/meminfo", "MemAvailable:");
  std::size_t least = available ? *available * kKiB : sysconf(_SC_AVPHYS_PAGES) * page_size();
  for (const std::string& group : control_groups("memory", root)) {
    for (const MemoryFiles& files : kMemoryFiles) {
      // No limit reads "max" in version 2, and nearly 2^63 in version 1.
      const std::optional<std::size_t> limit = figure_in(group + files.limit);
      if (!limit) continue;
      const std::string statistics = group + "/memory.stat";
      const std::size_t room = *limit + figure_in(statistics, files.active_cache).value_or(0) +
                               figure_in(statistics, files.inactive_cache).value_or(0);
      least = std::min(least, room - std::min(room, figure_in(group + files.usage).value_or(0)));
    }
  }
  return least;
}

}  // namespace railmpi
