#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

namespace railmpi {

// Where a set of CPUs lies among one kind of the host's parts.
struct CpuPlace {
  // As hwloc names it.
  std::string_view kind;
  bool exists = false;
  // The first CPU of the part that holds the whole set, if one does.
  std::optional<int> instance{};
};

// From the whole machine down to a hardware thread.
using CpuPlaces = std::array<CpuPlace, 8>;

// `cpus` is not empty.
CpuPlaces cpu_places(std::span<const int> cpus, const std::filesystem::path& root = "/");

}  // namespace railmpi
