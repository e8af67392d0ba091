// What the entry points of api/functions/datatypes.txt use.
#pragma once

#include "abi/entry.hpp"

namespace railmpi::abi {

// The null handle has a name too.
inline std::string_view type_get_name(MPI_Datatype handle) {
  if (handle == MPI_DATATYPE_NULL) return "MPI_DATATYPE_NULL";
  return mpi::type_get_name(object<mpi::Datatype>(handle, MPI_DATATYPE_NULL, "datatype"));
}

}  // namespace railmpi::abi
