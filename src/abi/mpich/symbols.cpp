// What programs built with MPICH's header import, besides MPI's functions.
#include "abi/c_api.hpp"

// MPI_COMM_DUP_FN and its kin.
int MPIR_Dup_fn(MPI_Comm /*comm*/, int /*keyval*/, void* /*extra_state*/, void* attribute_val_in,
                void* attribute_val_out, int* flag) {
  *static_cast<void**>(attribute_val_out) = attribute_val_in;
  *flag = 1;
  return MPI_SUCCESS;
}
