// What the library of MPICH's C++ classes needs from the main one.
#include "abi/cxx/operation.hpp"
#include "mpi/core/errhandler.hpp"

void railmpi_set_cxx_function(MPI_Op op, void (*function)()) {
  railmpi::abi::set_cxx_function(op, function);
}

// It serves every kind of object, which a handler that a program makes does not.
void railmpi_add_throwing_handler() {
  using namespace railmpi::mpi;
  const Entry entry("MPI::ERRORS_THROW_EXCEPTIONS");
  if (find<Errhandler>(MPIR_ERRORS_THROW_EXCEPTIONS) != nullptr) return;
  make<Errhandler>(Errhandler::Action::kReturn)->predefine(MPIR_ERRORS_THROW_EXCEPTIONS);
}
