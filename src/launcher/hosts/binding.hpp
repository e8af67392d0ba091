// Which CPUs each of a host's ranks gets.
#pragma once

#include <span>
#include <vector>

#include "config/settings.hpp"

namespace railmpi::launcher {

// A hardware thread, and labels for the parts of the machine that hold it.
struct Cpu {
  int id = 0;
  int core = 0;
  int numa = 0;
  int package = 0;
};

// Those that this process may use, neighbours together.
std::vector<Cpu> read_topology();

int count_cores(std::span<const Cpu> cpus);

struct Bindings {
  // An empty set leaves its rank unbound.
  std::vector<std::vector<int>> cpus_of_rank;
  bool overlapping = false;
};

// `cpus_per_rank` is 0 unless the user gave it.
Bindings plan_bindings(std::span<const Cpu> cpus, int ranks, Binding bind_to, int cpus_per_rank);

}  // namespace railmpi::launcher
