// For the libraries that know only the C interface.
#pragma once

#include <type_traits>

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

namespace railmpi::abi {

// A copy to be given at once to an attribute as its value, or to a key as its extra state. It then
// lives as long as they do.
template <typename T>
void* boxed(const T& contents) {
  static_assert(std::is_trivially_copyable_v<T>);
  void* box = nullptr;
  const int code = PMPIX_Box_create(&contents, sizeof contents, &box);
  if (code != MPI_SUCCESS) PMPI_Abort(MPI_COMM_WORLD, code);
  return box;
}

}  // namespace railmpi::abi
