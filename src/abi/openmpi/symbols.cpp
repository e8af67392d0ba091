// What programs built with Open MPI's header import, besides MPI's functions and the handles.
#include "abi/cxx/operation.hpp"
#include "abi/values.hpp"

// A Fortran program has these too, and the loader then binds every use to the program's. The linker
// warns if they are less aligned than gfortran's common blocks.
alignas(32) int mpi_fortran_bottom_;
alignas(32) int mpi_fortran_in_place_;
alignas(32) int mpi_fortran_errcodes_ignore_;
alignas(32) int mpi_fortran_unweighted_;
alignas(32) int mpi_fortran_weights_empty_;
alignas(32) char mpi_fortran_argv_null_;
alignas(32) char mpi_fortran_argvs_null_;
alignas(32) MPI_Status mpi_fortran_status_ignore_;
alignas(32) MPI_Status mpi_fortran_statuses_ignore_;

int* MPI_F_STATUS_IGNORE = &mpi_fortran_status_ignore_.MPI_SOURCE;
int* MPI_F_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_.MPI_SOURCE;
MPI_F08_status* MPI_F08_STATUS_IGNORE = &mpi_fortran_status_ignore_;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_;

#define RAILMPI_ATTRIBUTE_CALLBACKS(prefix, CHandle)                        \
  int prefix##NULL_COPY_FN(CHandle, int, void*, void*, void*, int* flag) {  \
    *flag = 0;                                                              \
    return MPI_SUCCESS;                                                     \
  }                                                                         \
  int prefix##DUP_FN(CHandle, int, void*, void* in, void* out, int* flag) { \
    railmpi::abi::store_pointer(out, in);                                   \
    *flag = 1;                                                              \
    return MPI_SUCCESS;                                                     \
  }                                                                         \
  int prefix##NULL_DELETE_FN(CHandle, int, void*, void*) { return MPI_SUCCESS; }

RAILMPI_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_, MPI_Comm)
RAILMPI_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_COMM_, MPI_Comm)
RAILMPI_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_TYPE_, MPI_Datatype)
RAILMPI_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_WIN_, MPI_Win)

void ompi_op_set_cxx_callback(MPI_Op op, void (*function)()) {
  railmpi::abi::set_cxx_function(op, function);
}
