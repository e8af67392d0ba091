// What programs built with MPICH's header import, besides MPI's functions.
#include "abi/c_api.hpp"
#include "mpi/tool/interface.hpp"

// Only their addresses matter.
static int special_weights[2];
#undef MPI_UNWEIGHTED
#undef MPI_WEIGHTS_EMPTY
int* const MPI_UNWEIGHTED = &special_weights[0];
int* const MPI_WEIGHTS_EMPTY = &special_weights[1];

// A program may copy it before any constructor runs, so it cannot come from a call.
#undef MPI_T_PVAR_ALL_HANDLES
MPI_T_pvar_handle_t* const MPI_T_PVAR_ALL_HANDLES =
    reinterpret_cast<MPI_T_pvar_handle>(railmpi::mpi::tool::kAllHandles);  // NOLINT

// A Fortran program has these too, and the loader then binds every use to the program's. The linker
// warns if they are less aligned than gfortran's common blocks.
alignas(32) int mpipriv1_[7];
alignas(32) int mpipriv2_[6];
alignas(32) char mpiprivc_[2];
alignas(32) int mpifcmb5_;
alignas(32) int mpifcmb9_;
alignas(32) int mpifcmba_;

int* MPI_F_STATUS_IGNORE = &mpipriv1_[2];
int* MPI_F_STATUSES_IGNORE = mpipriv2_;
MPI_F08_status* MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int* MPI_F_ERRCODES_IGNORE = &mpipriv2_[MPI_F_STATUS_SIZE];
char* MPI_F_ARGVS_NULL = mpiprivc_;

int MPIR_F08_MPI_BOTTOM;
int MPIR_F08_MPI_IN_PLACE;
alignas(32) MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ;
alignas(32) MPI_F08_status MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];

// MPI_COMM_DUP_FN and its kin.
int MPIR_Dup_fn(MPI_Comm /*comm*/, int /*keyval*/, void* /*extra_state*/, void* attribute_val_in,
                void* attribute_val_out, int* flag) {
  *static_cast<void**>(attribute_val_out) = attribute_val_in;
  *flag = 1;
  return MPI_SUCCESS;
}
