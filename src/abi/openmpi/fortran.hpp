// Fortran in Open MPI's ABI, where a predefined handle is an address in C.
#pragma once

#include "abi/fortran/handles.hpp"

// Only RailMPI's mpif.h has this common block.
extern "C" [[gnu::visibility("default")]] int mpi_fortran_buffer_automatic_;

namespace railmpi::abi::fortran {

inline constexpr CommonBlock kCommonBlocks[] = {
    RAILMPI_BLOCK(mpi_fortran_bottom_),          RAILMPI_BLOCK(mpi_fortran_in_place_),
    RAILMPI_BLOCK(mpi_fortran_status_ignore_),   RAILMPI_BLOCK(mpi_fortran_statuses_ignore_),
    RAILMPI_BLOCK(mpi_fortran_errcodes_ignore_), RAILMPI_BLOCK(mpi_fortran_argv_null_),
    RAILMPI_BLOCK(mpi_fortran_argvs_null_),      RAILMPI_BLOCK(mpi_fortran_unweighted_),
    RAILMPI_BLOCK(mpi_fortran_weights_empty_),   RAILMPI_BLOCK(mpi_fortran_buffer_automatic_),
};

inline constexpr Sentinels kSentinels[] = {{
    .bottom = &mpi_fortran_bottom_,
    .in_place = &mpi_fortran_in_place_,
    .buffer_automatic = &mpi_fortran_buffer_automatic_,
    .status_ignore = &mpi_fortran_status_ignore_,
    .statuses_ignore = &mpi_fortran_statuses_ignore_,
    .errcodes_ignore = &mpi_fortran_errcodes_ignore_,
    .argv_null = &mpi_fortran_argv_null_,
    .argvs_null = &mpi_fortran_argvs_null_,
    .unweighted = &mpi_fortran_unweighted_,
    .weights_empty = &mpi_fortran_weights_empty_,
}};

inline int key(int keyval) { return keyval; }

RAILMPI_CONVERSIONS(MPI_Comm, Comm)
RAILMPI_CONVERSIONS(MPI_Datatype, Type)
RAILMPI_CONVERSIONS(MPI_Errhandler, Errhandler)
RAILMPI_CONVERSIONS(MPI_Group, Group)
RAILMPI_CONVERSIONS(MPI_Info, Info)
RAILMPI_CONVERSIONS(MPI_Message, Message)
RAILMPI_CONVERSIONS(MPI_Op, Op)
RAILMPI_CONVERSIONS(MPI_Request, Request)
RAILMPI_CONVERSIONS(MPI_Session, Session)
RAILMPI_CONVERSIONS(MPI_Win, Win)

// The form of a C function whose callback gets Fortran's handles.
#define RAILMPI_FOR_FORTRAN(name) PMPIX_##name##_fortran

// The predefined callbacks are procedures of this module too.
#define RAILMPI_IN_CALLBACKS_MODULE(name) __mpi_f08_callbacks_MOD_##name

}  // namespace railmpi::abi::fortran
