// Fortran in MPICH's ABI.
#pragma once

#include "abi/fortran/handles.hpp"

// Variables of MPICH's mpi_f08, as gfortran and as Intel's compilers name them.
#define RAILMPI_GNU_CONSTANT(name) __mpi_f08_link_constants_MOD_mpi_##name
#define RAILMPI_INTEL_CONSTANT(name) mpi_f08_link_constants_mp_mpi_##name##_
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations
#define RAILMPI_LINK_CONSTANTS(prefix, named)                                    \
  prefix int named(buffer_automatic), named(errcodes_ignore), named(unweighted), \
      named(weights_empty);                                                      \
  prefix char named(argv_null), named(argvs_null);
// NOLINTEND(bugprone-macro-parentheses)
#pragma GCC visibility push(default)
RAILMPI_LINK_CONSTANTS(extern "C", RAILMPI_GNU_CONSTANT)
RAILMPI_LINK_CONSTANTS(extern "C", RAILMPI_INTEL_CONSTANT)
#pragma GCC visibility pop

namespace railmpi::abi::fortran {

inline constexpr CommonBlock kCommonBlocks[] = {
    RAILMPI_BLOCK(mpipriv1_),
    RAILMPI_BLOCK(mpipriv2_),
    RAILMPI_BLOCK(mpiprivc_),
    RAILMPI_BLOCK(mpifcmb5_),
    RAILMPI_BLOCK(mpifcmb9_),
    RAILMPI_BLOCK(mpifcmba_),
    RAILMPI_BLOCK(MPIR_F08_MPI_STATUS_IGNORE_OBJ),
    RAILMPI_BLOCK(MPIR_F08_MPI_STATUSES_IGNORE_OBJ),
};

#define RAILMPI_SENTINELS(named)                                                              \
  Sentinels {                                                                                 \
    .buffer_automatic = &named(buffer_automatic), .errcodes_ignore = &named(errcodes_ignore), \
    .argv_null = &named(argv_null), .argvs_null = &named(argvs_null),                         \
    .unweighted = &named(unweighted), .weights_empty = &named(weights_empty),                 \
  }

inline constexpr Sentinels kSentinels[] = {
    {
        .bottom = &mpipriv1_[0],
        .in_place = &mpipriv1_[1],
        .buffer_automatic = &mpifcmba_,
        .status_ignore = &mpipriv1_[2],
        .statuses_ignore = &mpipriv2_[0],
        .errcodes_ignore = &mpipriv2_[MPI_F_STATUS_SIZE],
        .argv_null = &mpiprivc_[1],
        .argvs_null = &mpiprivc_[0],
        .unweighted = &mpifcmb5_,
        .weights_empty = &mpifcmb9_,
    },
    {
        .bottom = &MPIR_F08_MPI_BOTTOM,
        .in_place = &MPIR_F08_MPI_IN_PLACE,
        .status_ignore = &MPIR_F08_MPI_STATUS_IGNORE_OBJ,
        .statuses_ignore = MPIR_F08_MPI_STATUSES_IGNORE_OBJ,
    },
    RAILMPI_SENTINELS(RAILMPI_GNU_CONSTANT),
    RAILMPI_SENTINELS(RAILMPI_INTEL_CONSTANT),
};

// A predefined key is odd in C, and one more in Fortran. All others are negative.
inline int key(int keyval) { return keyval > MPI_TAG_UB && keyval % 2 == 0 ? keyval - 1 : keyval; }

// The predefined callbacks are procedures of this module too.
#define RAILMPI_IN_CALLBACKS_MODULE(name) __mpi_f08_callbacks_MOD_##name

}  // namespace railmpi::abi::fortran
