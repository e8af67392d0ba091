// Which CPUs each of a host's ranks gets.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/hosts/pinning.hpp"
#include "topology/topology.hpp"

namespace railmpi::launcher {

// Those that this process may use, neighbours together.
std::vector<Cpu> usable_cpus();

// How many of them `cpus` have, among those to which `pinning` keeps the ranks.
int count_parts(std::span<const Cpu> cpus, Part part, const Pinning& pinning = {});

// "package 0: CPUs 0-7", for each package, NUMA domain, L3 cache and core.
std::vector<std::string> describe_parts(std::span<const Cpu> cpus);

struct Bindings {
  // An empty set leaves its rank unbound.
  std::vector<std::vector<int>> cpus_of_rank;
  // What could not be done as asked. Each follows the host's name.
  std::vector<std::string> warnings;
};

// For the pinning of each rank. Ranks with different ones keep off each other's CPUs if they can.
Bindings plan_bindings(std::span<const Cpu> cpus, std::span<const Pinning* const> pinnings);

// The kernel's numbers, ascending. Throws if `list` names a CPU that is not among `cpus`.
std::vector<int> cpus_in_list(std::span<const Cpu> cpus, const CpuList& list, Part unit);

}  // namespace railmpi::launcher
