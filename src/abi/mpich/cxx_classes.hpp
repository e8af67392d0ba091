// MPICH's C++ classes. Most of this, and of their methods, is generated from a table.
#pragma once

#include <array>

#include "abi/cxx/callbacks.hpp"

// The bindings have constants of these names.
#undef SEEK_SET
#undef SEEK_CUR
#undef SEEK_END

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): a foreign ABI
namespace MPI {

struct Datatype;
struct Status;

using Aint = MPI_Aint;
using Offset = MPI_Offset;
using Range = int[3];
using Reducer = void(const void*, void*, int, const Datatype&);
using Querier = int(void*, Status&);
using Freer = int(void*);
using Canceller = int(void*, bool);
template <typename Class>
using Copier = int(const Class&, int, void*, void*, void*, bool&);
template <typename Class>
using Deleter = int(Class&, int, void*, void*);
template <typename Class>
using Handler = void(Class&, int*, ...);

#include "classes.inc"

// The program's own inline methods read and fill it.
struct Exception {
  explicit Exception(int code) : code(code) {}
  Exception(const Exception&) = default;
  virtual ~Exception();

  int code;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
};

// For an error of an object that has no handler.
void MPIR_Call_world_errhand(int code);

}  // namespace MPI
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
