#include "abi/standard/fortran.hpp"

// The linker warns if these are less aligned than gfortran's common blocks.
alignas(32) int railmpi_bottom_, railmpi_in_place_, railmpi_buffer_automatic_;
alignas(32) int railmpi_errcodes_ignore_, railmpi_unweighted_, railmpi_weights_empty_;
alignas(32) char railmpi_argv_null_, railmpi_argvs_null_;
