// What programs built with our header import, besides MPI's functions.
#include "abi/c_api.hpp"

// A Fortran program has these too, and the loader then binds every use to the program's. The linker
// warns if they are less aligned than gfortran's common blocks.
alignas(32) MPI_Status railmpi_status_ignore_, railmpi_statuses_ignore_;

int* MPI_F_STATUS_IGNORE = &railmpi_status_ignore_.MPI_SOURCE;
int* MPI_F_STATUSES_IGNORE = &railmpi_statuses_ignore_.MPI_SOURCE;
MPI_F08_status* MPI_F08_STATUS_IGNORE = &railmpi_status_ignore_;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = &railmpi_statuses_ignore_;
