// What the entry points of api/functions/point_to_point.txt use.
#pragma once

#include "abi/entry.hpp"

namespace railmpi::abi {

// Programs give MPI_DATATYPE_NULL for an empty message, and other libraries let them.
[[gnu::always_inline]] inline mpi::Datatype& message_type(const char* name, MPI_Datatype handle,
                                                          MPI_Count count) {
  auto* found = mpi::find<mpi::Datatype>(Traits::to_integer(handle));
  if (found != nullptr && (found->plain_size() != 0 || found->committed())) [[likely]] {
    return *found;
  }
  return committed(name, handle == MPI_DATATYPE_NULL && count == 0 ? MPI_BYTE : handle);
}

template <int MPI_Status::*kField>
int get_field(const MPI_Status* status) {
  return status->*kField;
}

template <int MPI_Status::*kField>
void set_field(MPI_Status* status, int value) {
  status->*kField = value;
}

}  // namespace railmpi::abi
