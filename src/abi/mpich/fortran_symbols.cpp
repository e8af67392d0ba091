// What programs built with MPICH's module mpi import, besides MPI's procedures.
#include "abi/fortran/module_procedures.hpp"

#define RAILMPI_SIZEOFS(type, bytes)                         \
  RAILMPI_SIZEOF(__mpi_sizeofs_MOD_mpi_sizeof_##type, bytes) \
  RAILMPI_SIZEOF(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, bytes)
RAILMPI_SIZEOFS(ch, 1)
RAILMPI_SIZEOFS(l, 4)
RAILMPI_SIZEOFS(i, 4)
RAILMPI_SIZEOFS(i1, 1)
RAILMPI_SIZEOFS(i2, 2)
RAILMPI_SIZEOFS(i8, 8)
RAILMPI_SIZEOFS(r, 4)
RAILMPI_SIZEOFS(d, 8)
RAILMPI_SIZEOFS(cx, 8)

#define RAILMPI_OPERATORS(type) \
  RAILMPI_COMPARISONS(__mpi_constants_MOD_##type##eq, __mpi_constants_MOD_##type##neq)
RAILMPI_OPERATORS(comm)
RAILMPI_OPERATORS(datatype)
RAILMPI_OPERATORS(errhandler)
RAILMPI_OPERATORS(file)
RAILMPI_OPERATORS(group)
RAILMPI_OPERATORS(info)
RAILMPI_OPERATORS(message)
RAILMPI_OPERATORS(op)
RAILMPI_OPERATORS(request)
RAILMPI_OPERATORS(win)
