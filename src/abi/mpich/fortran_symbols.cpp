// What programs built with MPICH's module mpi import, besides MPI's procedures.
#include "abi/fortran/module_procedures.hpp"

// gfortran's names, and those of Intel's compilers.
#define RAILMPI_SIZEOF_NAMED(name, bytes)                    \
  RAILMPI_SIZEOF(__mpi_sizeofs_MOD_mpi_sizeof_##name, bytes) \
  RAILMPI_SIZEOF(mpi_sizeofs_mp_mpi_sizeof_##name##_, bytes)
#define RAILMPI_SIZEOFS(type, bytes) \
  RAILMPI_SIZEOF_NAMED(type, bytes) RAILMPI_SIZEOF_NAMED(type##v, bytes)
RAILMPI_SIZEOFS(ch, 1)
RAILMPI_SIZEOFS(l, 4)
RAILMPI_SIZEOFS(i, 4)
RAILMPI_SIZEOFS(i1, 1)
RAILMPI_SIZEOFS(i2, 2)
RAILMPI_SIZEOFS(i8, 8)
RAILMPI_SIZEOFS(r, 4)
RAILMPI_SIZEOFS(d, 8)
RAILMPI_SIZEOFS(cx, 8)
// MPICH 5 names each by its size.
RAILMPI_SIZEOFS(ch1, 1)
RAILMPI_SIZEOFS(l4, 4)
RAILMPI_SIZEOFS(i4, 4)
RAILMPI_SIZEOFS(r4, 4)
RAILMPI_SIZEOFS(r8, 8)
RAILMPI_SIZEOFS(cx8, 8)
RAILMPI_SIZEOFS(cx16, 16)

#define RAILMPI_OPERATORS(type)                                                        \
  RAILMPI_COMPARISONS(__mpi_constants_MOD_##type##eq, __mpi_constants_MOD_##type##neq) \
  RAILMPI_COMPARISONS(mpi_constants_mp_##type##eq_, mpi_constants_mp_##type##neq_)
RAILMPI_OPERATORS(comm)
RAILMPI_OPERATORS(datatype)
RAILMPI_OPERATORS(errhandler)
RAILMPI_OPERATORS(file)
RAILMPI_OPERATORS(group)
RAILMPI_OPERATORS(info)
RAILMPI_OPERATORS(message)
RAILMPI_OPERATORS(op)
RAILMPI_OPERATORS(request)
RAILMPI_OPERATORS(session)
RAILMPI_OPERATORS(stream)
RAILMPI_OPERATORS(win)

// Profilers call these to make MPICH find its common blocks.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void mpirinitf_() {}
extern "C" [[gnu::visibility("default")]] void mpirinitc_() {}
// NOLINTEND(readability-identifier-naming)
