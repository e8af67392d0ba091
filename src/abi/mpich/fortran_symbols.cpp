// What programs built with MPICH's modules import, besides MPI's procedures.
#include <cstring>

#include "abi/fortran/module_procedures.hpp"

RAILMPI_LINK_CONSTANTS(, RAILMPI_GNU_CONSTANT)
RAILMPI_LINK_CONSTANTS(, RAILMPI_INTEL_CONSTANT)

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

#define RAILMPI_F08_SIZEOF(type, bytes)                        \
  RAILMPI_SIZEOF(__mpi_f08_types_MOD_mpi_sizeof_##type, bytes) \
  RAILMPI_SIZEOF(mpi_f08_types_mp_mpi_sizeof_##type##_, bytes)
RAILMPI_F08_SIZEOF(character, 1)
RAILMPI_F08_SIZEOF(logical, 4)
RAILMPI_F08_SIZEOF(xint8, 1)
RAILMPI_F08_SIZEOF(xint16, 2)
RAILMPI_F08_SIZEOF(xint32, 4)
RAILMPI_F08_SIZEOF(xint64, 8)
RAILMPI_F08_SIZEOF(xreal32, 4)
RAILMPI_F08_SIZEOF(xreal64, 8)
RAILMPI_F08_SIZEOF(xreal128, 16)
RAILMPI_F08_SIZEOF(xcomplex32, 8)
RAILMPI_F08_SIZEOF(xcomplex64, 16)
RAILMPI_F08_SIZEOF(xcomplex128, 32)

// Every form of a status has the same layout.
#define RAILMPI_STATUS_COPY(symbol)                                                                \
  extern "C" [[gnu::visibility("default")]] void symbol(const void* from, void* to, int* ierror) { \
    std::memcpy(to, from, sizeof(MPI_Status));                                                     \
    railmpi::abi::fortran::finish(ierror, MPI_SUCCESS);                                            \
  }
#define RAILMPI_STATUS_COPIES(way)                           \
  RAILMPI_STATUS_COPY(__mpi_f08_types_MOD_mpi_status_##way)  \
  RAILMPI_STATUS_COPY(__mpi_f08_types_MOD_pmpi_status_##way) \
  RAILMPI_STATUS_COPY(mpi_f08_types_mp_mpi_status_##way##_)  \
  RAILMPI_STATUS_COPY(mpi_f08_types_mp_pmpi_status_##way##_)
RAILMPI_STATUS_COPIES(f2f08)
RAILMPI_STATUS_COPIES(f082f)
RAILMPI_STATUS_COPIES(c2f08)
RAILMPI_STATUS_COPIES(f082c)

#define RAILMPI_TYPE(type, bytes) \
  RAILMPI_TYPE_IN(mpi_constants, type, bytes) RAILMPI_TYPE_IN(mpi_f08_types, type, bytes)
RAILMPI_TYPE(Mpi_status, sizeof(MPI_Status))

// mpi_f08 also compares a handle with an INTEGER.
#define RAILMPI_F08_OPERATORS(stem, equal, unequal, intels_unequal)                           \
  RAILMPI_COMPARISONS(__mpi_f08_types_MOD_##stem##equal, __mpi_f08_types_MOD_##stem##unequal) \
  RAILMPI_COMPARISONS(mpi_f08_types_mp_##stem##equal##_, mpi_f08_types_mp_##stem##intels_unequal##_)
#define RAILMPI_HANDLE(prefix, capitalised, type)                                      \
  RAILMPI_TYPE(capitalised##type, sizeof(int))                                         \
  RAILMPI_COMPARISONS(__mpi_constants_MOD_##type##eq, __mpi_constants_MOD_##type##neq) \
  RAILMPI_COMPARISONS(mpi_constants_mp_##type##eq_, mpi_constants_mp_##type##neq_)     \
  RAILMPI_F08_OPERATORS(prefix##type, _eq, _neq, _neq)                                 \
  RAILMPI_F08_OPERATORS(prefix##type, _f08_eq_f, _f08_neq_f, _f08_ne_f)                \
  RAILMPI_F08_OPERATORS(prefix##type, _f_eq_f08, _f_neq_f08, _f_ne_f08)
RAILMPI_HANDLE(mpi_, Mpi_, comm)
RAILMPI_HANDLE(mpi_, Mpi_, datatype)
RAILMPI_HANDLE(mpi_, Mpi_, errhandler)
RAILMPI_HANDLE(mpi_, Mpi_, file)
RAILMPI_HANDLE(mpi_, Mpi_, group)
RAILMPI_HANDLE(mpi_, Mpi_, info)
RAILMPI_HANDLE(mpi_, Mpi_, message)
RAILMPI_HANDLE(mpi_, Mpi_, op)
RAILMPI_HANDLE(mpi_, Mpi_, request)
RAILMPI_HANDLE(mpi_, Mpi_, session)
RAILMPI_HANDLE(mpi_, Mpi_, win)
RAILMPI_HANDLE(mpix_, Mpix_, stream)

// Profilers call these to make MPICH find its common blocks.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void mpirinitf_() {}
extern "C" [[gnu::visibility("default")]] void mpirinitc_() {}
// NOLINTEND(readability-identifier-naming)
