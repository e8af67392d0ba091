// What programs built with Open MPI's modules import, besides MPI's procedures.
#include "abi/fortran/module_procedures.hpp"

alignas(32) int mpi_fortran_buffer_automatic_;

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
#define RAILMPI_TYPE(type, bytes) \
  RAILMPI_TYPE_IN(mpi_f08_types, type, bytes) RAILMPI_TYPE_IN(mpi_types, type, bytes)
#define RAILMPI_HANDLE(type)            \
  RAILMPI_TYPE(Mpi_##type, sizeof(int)) \
  RAILMPI_OPERATORS_IN(mpi_f08_types, type) RAILMPI_OPERATORS_IN(mpi_types, type)
RAILMPI_TYPE(Mpi_status, sizeof(MPI_Status))
RAILMPI_HANDLE(comm)
RAILMPI_HANDLE(datatype)
RAILMPI_HANDLE(errhandler)
RAILMPI_HANDLE(file)
RAILMPI_HANDLE(group)
RAILMPI_HANDLE(info)
RAILMPI_HANDLE(message)
RAILMPI_HANDLE(op)
RAILMPI_HANDLE(request)
RAILMPI_HANDLE(session)
RAILMPI_HANDLE(win)
