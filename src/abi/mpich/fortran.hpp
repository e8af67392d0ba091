// Fortran in MPICH's ABI.
#pragma once

#include "abi/fortran/handles.hpp"

namespace railmpi::abi::fortran {

inline constexpr CommonBlock kCommonBlocks[] = {
    RAILMPI_BLOCK(mpipriv1_), RAILMPI_BLOCK(mpipriv2_), RAILMPI_BLOCK(mpiprivc_),
    RAILMPI_BLOCK(mpifcmb5_), RAILMPI_BLOCK(mpifcmb9_), RAILMPI_BLOCK(mpifcmba_),
};

inline constexpr Sentinels kSentinels{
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
};

// A predefined key is odd in C, and one more in Fortran. All others are negative.
inline int key(int keyval) { return keyval > MPI_TAG_UB && keyval % 2 == 0 ? keyval - 1 : keyval; }

}  // namespace railmpi::abi::fortran
