// Open MPI's rank files, whose lines are like `rank 3=node7 slot=1:0-2`.
#pragma once

#include "launcher/hosts/hosts.hpp"
#include "launcher/hosts/pinning.hpp"

namespace railmpi::launcher {

struct RankFile {
  // For each rank. "+n2" has no name, and has its number as `slots`.
  std::vector<Host> hosts;
  RankCpus cpus;
};

// It has every rank from 0 up to its last.
RankFile read_rank_file(const std::string& path, CpuList::Numbers numbers);

}  // namespace railmpi::launcher
