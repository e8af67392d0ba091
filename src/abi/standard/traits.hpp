// The standard ABI of MPI 5.0: handles are integers cast to pointers.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstring>

#include "abi/numbers.hpp"
#include "mpi/core/object.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::abi {

// The standard keeps the numbers below 4096 for predefined handles.
struct Traits : NumberedFiles<4096> {
  // Keeps every bit, so that garbage never passes for a handle.
  template <typename T>
  static std::uintptr_t to_integer(T* handle) {
    return reinterpret_cast<std::uintptr_t>(handle);
  }
  static std::uintptr_t to_integer(int keyval) { return static_cast<mpi::Handle>(keyval); }

  template <typename CHandle>
  static CHandle to_handle(mpi::Handle handle) {
    return (CHandle)std::uintptr_t{handle};  // NOLINT: a pointer, or an attribute key
  }

  // The fields of a status that are the library's own.
  static void set_private(MPI_Status& to, const mpi::Status& from) {
    std::memcpy(&to.MPI_internal[0], &from.size, sizeof from.size);
    to.MPI_internal[2] = from.cancelled ? 1 : 0;
  }
  static mpi::Status get_private(const MPI_Status& from) {
    mpi::Status status{.cancelled = from.MPI_internal[2] != 0};
    std::memcpy(&status.size, &from.MPI_internal[0], sizeof status.size);
    return status;
  }
};

}  // namespace railmpi::abi
