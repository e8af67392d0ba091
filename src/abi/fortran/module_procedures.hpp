// For the procedures that another MPI's modules define in Fortran, and that programs import.
#pragma once

#include "abi/fortran/arguments.hpp"

// MPI_SIZEOF of a type of that size.
#define RAILMPI_SIZEOF(symbol, bytes)                                                          \
  extern "C" [[gnu::visibility("default")]] void symbol(const void*, int* size, int* ierror) { \
    *size = bytes;                                                                             \
    railmpi::abi::fortran::finish(ierror, MPI_SUCCESS);                                        \
  }

// The operators == and /= of a handle's derived type.
#define RAILMPI_COMPARISONS(equal, unequal)                                           \
  extern "C" [[gnu::visibility("default")]] int equal(const int* a, const int* b) {   \
    return *a == *b;                                                                  \
  }                                                                                   \
  extern "C" [[gnu::visibility("default")]] int unequal(const int* a, const int* b) { \
    return *a != *b;                                                                  \
  }
