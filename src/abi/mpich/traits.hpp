// MPICH's ABI, which Intel MPI, MVAPICH and Cray share: handles are ints, but for MPI_File.
#pragma once

#include <mpi.h>

#include <cstdint>

#include "abi/numbers.hpp"
#include "mpi/core/object.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::abi {

struct Traits : NumberedFiles<1> {
  static std::uintptr_t to_integer(int handle) { return static_cast<mpi::Handle>(handle); }
  // Keeps every bit, so that garbage never passes for a file.
  static std::uintptr_t to_integer(MPI_File handle) {
    return reinterpret_cast<std::uintptr_t>(handle);
  }

  template <typename CHandle>
  static CHandle to_handle(mpi::Handle handle) {
    return (CHandle)std::uintptr_t{handle};  // NOLINT: an int, or a file's pointer
  }

  // The fields of a status that are the library's own.
  static void set_private(MPI_Status& to, const mpi::Status& from) {
    to.count_lo = static_cast<int>(from.size);
    to.count_hi_and_cancelled = static_cast<int>(from.size >> 32 << 1 | (from.cancelled ? 1 : 0));
  }
  static mpi::Status get_private(const MPI_Status& from) {
    const std::size_t low = static_cast<std::uint32_t>(from.count_lo);
    const std::size_t high = static_cast<std::uint32_t>(from.count_hi_and_cancelled);
    return {.size = high >> 1 << 32 | low, .cancelled = (high & 1) != 0};
  }
};

}  // namespace railmpi::abi
