// What the entry points of api/functions/environment.txt use.
#pragma once

#include "abi/entry.hpp"

namespace railmpi::abi {

inline mpi::Ref<mpi::Info> get_abi_info() {
  mpi::Ref<mpi::Info> info = mpi::info_create();
  info->set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  info->set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  info->set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  return info;
}

}  // namespace railmpi::abi
