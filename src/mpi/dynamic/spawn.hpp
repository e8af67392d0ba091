// Starting another job. Its MPI_Init connects to a port at which the parents accept.
#pragma once

#include <vector>

#include "mpi/dynamic/ports.hpp"

namespace railmpi::mpi {

using Offspring = std::vector<bootstrap::Brood::Program>;

// Takes the keys wdir, path and host from the hints.
bootstrap::Brood::Program program_to_spawn(std::vector<std::string> command, int processes,
                                           const Info* hints);

// All of the processes start, or none does. `error_codes` is null, or has room for one each.
Ref<Comm> comm_spawn(const AtRoot<Offspring>&, int root, Comm&, int* error_codes);

int universe_size();

// The last step of MPI_Init.
void meet_parent();
// Null unless this job was spawned, and once the program has freed it.
const Comm* comm_get_parent();

}  // namespace railmpi::mpi
