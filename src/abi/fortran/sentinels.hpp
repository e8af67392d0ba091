// MPI_IN_PLACE and its kin are variables in common blocks, and only their addresses have a meaning.
// Every object that includes mpif.h defines those blocks. The loader merges the copies of a program
// and its libraries, but a plug-in that is loaded privately keeps its own.
#pragma once

#include "abi/fortran/handles.hpp"

#include RAILMPI_ABI_FORTRAN

namespace railmpi::abi::fortran {

struct Extent {
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }

  std::uintptr_t start = 0;
  std::uintptr_t size = 0;
};

// No plug-in has its blocks in these.
inline constinit Extent program_image, main_stack;

const void* search_for_sentinel(const void* address) noexcept;

// What to compare with kSentinels: the address itself, unless it is in a copy of a common block.
inline const void* as_sentinel(const void* address) {
  if (program_image.holds(address) || main_stack.holds(address)) return address;
  return search_for_sentinel(address);
}

}  // namespace railmpi::abi::fortran
