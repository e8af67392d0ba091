// For what another MPI's modules define in Fortran, and programs import.
#pragma once

#include <cstring>
#include <string_view>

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

namespace railmpi::abi::fortran {

// What gfortran knows of a derived type when a CLASS(*) variable holds one.
struct TypeTable {
  int hash;
  std::size_t size;
  const TypeTable* parent;
  const void* initial;
  void (*copy)(const void* from, void* to);
  Procedure finalize = nullptr;
  Procedure deallocate = nullptr;
};

constexpr int hash_of_type(std::string_view name) {
  unsigned hash = 0;
  for (const char letter : name) hash = hash * 65599 + static_cast<unsigned>(letter);
  return static_cast<int>(hash % 100'000'000);
}

}  // namespace railmpi::abi::fortran

// The symbols of a derived type of that size.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RAILMPI_TYPE_IN(module, type, bytes)                                                      \
  extern "C" {                                                                                    \
  [[gnu::visibility("default")]] int __##module##_MOD___def_init_##module##_##type[bytes / 4];    \
  [[gnu::visibility("default")]] void __##module##_MOD___copy_##module##_##type(const void* from, \
                                                                                void* to) {       \
    std::memcpy(to, from, bytes);                                                                 \
  }                                                                                               \
  [[gnu::visibility("default")]] constinit railmpi::abi::fortran::TypeTable                       \
      __##module##_MOD___vtab_##module##_##type{                                                  \
          railmpi::abi::fortran::hash_of_type(#module "_" #type), bytes, nullptr,                 \
          __##module##_MOD___def_init_##module##_##type,                                          \
          __##module##_MOD___copy_##module##_##type};                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)
