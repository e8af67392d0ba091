// What the Fortran bindings need to know of an ABI, which its fortran.hpp completes.
#pragma once

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace railmpi::abi::fortran {

// A callback whose address is all that is known of it.
using Procedure = void (*)();

// A common block of mpif.h and the modules, as this library's own references to it were bound.
struct CommonBlock {
  const char* symbol;
  const void* address;
  std::size_t size;
};
#define RAILMPI_BLOCK(symbol) \
  CommonBlock { #symbol, &(symbol), sizeof(symbol) }

// Variables that stand for C's special pointers. An ABI's first set is that of mpif.h.
struct Sentinels {
  const void* bottom = nullptr;
  const void* in_place = nullptr;
  const void* buffer_automatic = nullptr;
  const void* status_ignore = nullptr;
  const void* statuses_ignore = nullptr;
  const void* errcodes_ignore = nullptr;
  const void* argv_null = nullptr;
  const void* argvs_null = nullptr;
  const void* unweighted = nullptr;
  const void* weights_empty = nullptr;
};

// Unless the ABI says otherwise, a handle other than a file's is the same number in both languages.
template <typename T>
T from_int(int number) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(std::uintptr_t{static_cast<unsigned>(number)});
  } else {
    return number;
  }
}

template <typename T>
int to_int(T value) {
  return static_cast<int>((std::intptr_t)value);  // NOLINT: a pointer, or a number
}

#define RAILMPI_CONVERSIONS(CHandle, stem)       \
  template <>                                    \
  inline CHandle from_int<CHandle>(int number) { \
    return PMPI_##stem##_f2c(number);            \
  }                                              \
  template <>                                    \
  inline int to_int<CHandle>(CHandle value) {    \
    return PMPI_##stem##_c2f(value);             \
  }
RAILMPI_CONVERSIONS(MPI_File, File)

}  // namespace railmpi::abi::fortran
