// What programs built with Open MPI's header import, besides MPI's functions and the handles.
#include <memory>

#include "abi/values.hpp"
#include "mpi/coll/op.hpp"
#include "mpi/core/call.hpp"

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

// MPI::Op::Init creates an operation with libmpi_cxx's one adapter, and then names here the
// program's function, which the adapter takes as a fifth argument.
void ompi_op_set_cxx_callback(MPI_Op op, void (*function)()) {
  using namespace railmpi;
  using Adapter = void(const void* in, void* inout, int* length, MPI_Datatype*, void (*)());
  static Adapter* adapter = nullptr;

  const mpi::Entry entry("MPI::Op::Init");
  auto* found = mpi::find<mpi::Op>(abi::Traits::to_integer(op));
  if (found == nullptr || found->predefined()) return;
  auto user = std::get<datatype::UserFunction>(found->function);
  adapter = reinterpret_cast<Adapter*>(std::exchange(user.function, function));
  user.invoke = [](const datatype::UserFunction& self, const void* in, void* inout,
                   datatype::Count count) {
    const mpi::Unlocked unlocked;
    auto length = static_cast<int>(count);
    auto* type = abi::Traits::to_handle<MPI_Datatype>(static_cast<mpi::Handle>(self.type_handle));
    adapter(in, inout, &length, &type, self.function);
  };
  // This completes the operation's making, so its constant member is made anew.
  std::construct_at(const_cast<mpi::Op::Function*>(&found->function), user);
}
