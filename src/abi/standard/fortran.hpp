// Fortran in the standard ABI, which leaves the sentinels to each implementation.
#pragma once

#include "abi/fortran/handles.hpp"

// The common blocks that api/fortran declares, besides the two in mpi.h.
#pragma GCC visibility push(default)
extern "C" {
extern int railmpi_bottom_, railmpi_in_place_, railmpi_buffer_automatic_;
extern int railmpi_errcodes_ignore_, railmpi_unweighted_, railmpi_weights_empty_;
extern char railmpi_argv_null_, railmpi_argvs_null_;
}
#pragma GCC visibility pop

namespace railmpi::abi::fortran {

inline constexpr CommonBlock kCommonBlocks[] = {
    RAILMPI_BLOCK(railmpi_bottom_),          RAILMPI_BLOCK(railmpi_in_place_),
    RAILMPI_BLOCK(railmpi_status_ignore_),   RAILMPI_BLOCK(railmpi_statuses_ignore_),
    RAILMPI_BLOCK(railmpi_errcodes_ignore_), RAILMPI_BLOCK(railmpi_argv_null_),
    RAILMPI_BLOCK(railmpi_argvs_null_),      RAILMPI_BLOCK(railmpi_unweighted_),
    RAILMPI_BLOCK(railmpi_weights_empty_),   RAILMPI_BLOCK(railmpi_buffer_automatic_),
};

inline constexpr Sentinels kSentinels[] = {{
    .bottom = &railmpi_bottom_,
    .in_place = &railmpi_in_place_,
    .buffer_automatic = &railmpi_buffer_automatic_,
    .status_ignore = &railmpi_status_ignore_,
    .statuses_ignore = &railmpi_statuses_ignore_,
    .errcodes_ignore = &railmpi_errcodes_ignore_,
    .argv_null = &railmpi_argv_null_,
    .argvs_null = &railmpi_argvs_null_,
    .unweighted = &railmpi_unweighted_,
    .weights_empty = &railmpi_weights_empty_,
}};

inline int key(int keyval) { return keyval; }

}  // namespace railmpi::abi::fortran
