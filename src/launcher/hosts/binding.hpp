// Which CPUs each of a host's ranks gets.
#pragma once

#include <span>
#include <vector>

#include "config/settings.hpp"
#include "topology/topology.hpp"

namespace railmpi::launcher {

// Those that this process may use, neighbours together.
std::vector<Cpu> usable_cpus();

int count_cores(std::span<const Cpu> cpus);

struct Bindings {
  // An empty set leaves its rank unbound.
  std::vector<std::vector<int>> cpus_of_rank;
  bool overlapping = false;
};

// `cpus_per_rank` is 0 unless the user gave it.
Bindings plan_bindings(std::span<const Cpu> cpus, int ranks, Binding bind_to, int cpus_per_rank);

}  // namespace railmpi::launcher
