// A host's hardware threads, and the cores, caches, NUMA domains and packages that hold them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace railmpi {

// A hardware thread. Threads in one part of the host have the same label for it, which is negative
// if the host has no such part.
struct Cpu {
  int id = 0;
  int core = -1;
  int numa = -1;
  int package = -1;
  int l1_cache = -1;
  int l2_cache = -1;
  int l3_cache = -1;
};

// Where a set of CPUs lies among one kind of the host's parts.
struct CpuPlace {
  // As hwloc names it.
  std::string_view kind;
  bool exists = false;
  // The label of the part that holds the whole set, if one does.
  std::optional<int> instance{};
};

// From the whole machine down to a hardware thread.
using CpuPlaces = std::array<CpuPlace, 8>;

struct HostTopology {
  CpuPlaces places_of(std::span<const int> ascending_ids) const;

  Bytes pack() const;
  static HostTopology unpack(ByteView packed);

  // Neighbours are together. It includes those that this process may not use.
  std::vector<Cpu> cpus;
};

// Asks hwloc, at the first call. That is slow on a large host, and slower if all its ranks do it at
// once, so a rank asks its bootstrap instead.
const HostTopology& discover_topology();

}  // namespace railmpi
