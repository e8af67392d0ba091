// What the entry points of api/functions/extensions.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/core/box.hpp"

namespace railmpi::abi {

inline bool supports_gpu() { return false; }

inline bool is_of_another_sort(const mpi::Comm& /*comm*/) { return false; }

inline int request_is_complete(MPI_Request request) {
  int complete = 0;
  PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
  return complete;
}

// Each takes a SectionUse, and returns an error code that it has reported already. The request is
// null unless the call made one.
int prepare_section(void* use);
int finish_section(void* use, MPI_Request);

}  // namespace railmpi::abi
