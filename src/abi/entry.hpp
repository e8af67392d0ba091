// All that the generated entry points use.
#pragma once

#include <utility>

#include "abi/buffers.hpp"
#include "abi/callbacks.hpp"
#include "abi/handles.hpp"
#include "abi/statuses.hpp"
#include "abi/texts.hpp"
#include "mpi/activities.hpp"
#include "mpi/environment.hpp"
#include "mpi/error_codes.hpp"

namespace railmpi::abi {

// Gives the exception that is being handled to the communicator's error handler.
[[gnu::cold]] int report(const char* call, MPI_Comm comm);
[[gnu::cold]] int report(const char* call, const MPI_Comm* comm);

// Ends the whole job, whichever communicator it is given.
[[noreturn]] void abort(MPI_Comm comm, int status);
std::pair<int, int> get_version();
std::pair<int, int> get_abi_version();

}  // namespace railmpi::abi
