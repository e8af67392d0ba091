// The Slurm allocation in which mpiexec runs, and how it starts a process there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/environment.hpp"
#include "launcher/hosts.hpp"

namespace railmpi::launcher {

struct Allocation {
  // Empty outside an allocation. A host's slots are the tasks that Slurm would put there.
  std::vector<Host> hosts;
  // In lower case; empty on a login node.
  std::string own_node;
};

Allocation read_allocation(const Environment& environment);

// "a[08-10],b" is a08, a09, a10 and b.
std::vector<std::string> expand_node_list(std::string_view list);

// Runs one task on `node`, with all that the job has there and its streams passed on unchanged.
std::vector<std::string> srun_command(std::string_view node);
// Drops the variables by which srun would shape that task like one of the user's.
void remove_srun_options(Environment& environment);

}  // namespace railmpi::launcher
