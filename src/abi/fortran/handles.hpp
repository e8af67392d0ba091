// What the Fortran bindings need to know of an ABI, which its fortran.hpp completes.
#pragma once

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

#include <cstdint>
#include <type_traits>

namespace railmpi::abi::fortran {

// A callback whose address is all that is known of it.
using Procedure = void (*)();

// The variables that stand for C's special pointers.
struct Sentinels {
  const void* bottom;
  const void* in_place;
  const void* buffer_automatic;
  const void* status_ignore;
  const void* statuses_ignore;
  const void* errcodes_ignore;
  const void* argv_null;
  const void* argvs_null;
  const void* unweighted;
  const void* weights_empty;
};

// Unless the ABI says otherwise, a handle is the same number in both languages.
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

}  // namespace railmpi::abi::fortran
