#pragma once

#include "abi/entry.hpp"
#include "mpi/dynamic/spawn.hpp"

namespace railmpi::abi {

std::string_view port(const char* name, const char* value);
std::string_view service(const char* name, const char* value);
mpi::AtRoot<mpi::Venue> venue(const char* name, const char* port_name, MPI_Info);

mpi::AtRoot<mpi::Offspring> program(const char* name, const char* command, char** arguments,
                                    int processes, MPI_Info);
mpi::AtRoot<mpi::Offspring> programs(const char* name, char** commands, int count,
                                     char*** arguments, const int* processes, const MPI_Info*);

inline MPI_Comm handle_or_null(const mpi::Comm* comm) {
  return comm != nullptr ? Traits::to_handle<MPI_Comm>(comm->handle()) : MPI_COMM_NULL;
}

}  // namespace railmpi::abi
