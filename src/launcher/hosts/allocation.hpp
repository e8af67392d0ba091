// The hosts that a batch system, or whoever else started mpiexec, has named in its environment.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/environment.hpp"
#include "launcher/hosts/hosts.hpp"

namespace railmpi::launcher {

struct Allocation {
  // They stand in where the command line names none. Empty if the environment names none either.
  std::vector<Host> hosts;
  // However they come to be named, these are reached as Slurm knows them.
  std::vector<Host> slurm_nodes;
  // What the list calls this host, in lower case; empty if it is not among them.
  std::string own_node;
};

// Another launcher's variable that names the hosts where nothing else does. Kubernetes' MPI
// operator sets one.
struct DefaultHostfile {
  std::string variable;
  std::string path;
};

// Unless `needs_hosts`, no list is read but Slurm's, and so a broken one does no harm.
Allocation read_allocation(const Environment& environment, std::string_view own_name,
                           bool needs_hosts, bool by_srun, const DefaultHostfile& file);

// A batch system's command knows a host only as its list spells it, with or without a domain.
void spell_as_batch_system(std::span<Host> hosts, const Environment& environment);

}  // namespace railmpi::launcher
