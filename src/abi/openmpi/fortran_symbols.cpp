// What programs built with Open MPI's modules import, besides MPI's procedures.
#include "abi/fortran/module_procedures.hpp"

#define RAILMPI_RANK(type, bytes, rank)                \
  RAILMPI_SIZEOF(mpi_sizeof_##type##_##rank##_, bytes) \
  RAILMPI_SIZEOF(pmpi_sizeof_##type##_##rank##_, bytes)
// clang-format off
#define RAILMPI_SIZEOFS(type, bytes) \
  RAILMPI_RANK(type, bytes, scalar) RAILMPI_RANK(type, bytes, r1) RAILMPI_RANK(type, bytes, r2) \
  RAILMPI_RANK(type, bytes, r3) RAILMPI_RANK(type, bytes, r4) RAILMPI_RANK(type, bytes, r5) \
  RAILMPI_RANK(type, bytes, r6) RAILMPI_RANK(type, bytes, r7) RAILMPI_RANK(type, bytes, r8) \
  RAILMPI_RANK(type, bytes, r9) RAILMPI_RANK(type, bytes, r10) RAILMPI_RANK(type, bytes, r11) \
  RAILMPI_RANK(type, bytes, r12) RAILMPI_RANK(type, bytes, r13) RAILMPI_RANK(type, bytes, r14) \
  RAILMPI_RANK(type, bytes, r15)
// clang-format on
RAILMPI_SIZEOFS(character, 1)
RAILMPI_SIZEOFS(logical, 4)
RAILMPI_SIZEOFS(int8, 1)
RAILMPI_SIZEOFS(int16, 2)
RAILMPI_SIZEOFS(int32, 4)
RAILMPI_SIZEOFS(int64, 8)
RAILMPI_SIZEOFS(real32, 4)
RAILMPI_SIZEOFS(real64, 8)
RAILMPI_SIZEOFS(real128, 16)
RAILMPI_SIZEOFS(complex32, 8)
RAILMPI_SIZEOFS(complex64, 16)
RAILMPI_SIZEOFS(complex128, 32)

// Version 5 moved them to another module.
#define RAILMPI_OPERATORS_IN(module, type) \
  RAILMPI_COMPARISONS(__##module##_MOD_ompi_##type##_op_eq, __##module##_MOD_ompi_##type##_op_ne)
#define RAILMPI_OPERATORS(type) \
  RAILMPI_OPERATORS_IN(mpi_f08_types, type) RAILMPI_OPERATORS_IN(mpi_types, type)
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
