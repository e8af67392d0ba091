// The constants of Open MPI's C++ bindings.
#include <array>
#include <cstdio>
#include <cstdlib>

#include "abi/openmpi/cxx_classes.hpp"

namespace railmpi::abi {
namespace {

[[noreturn]] void refuse_virtual_call() {
  static_cast<void>(
      std::fputs("railmpi: the program uses Open MPI's C++ classes, but hides their vtables; build "
                 "it without -fvisibility=hidden, or use MPI's C interface\n",
                 stderr));
  PMPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

}  // namespace

const void* missing_vtable() {
  // More than any of the classes has.
  static std::array<void (*)(), 96> methods;
  methods.fill(refuse_virtual_call);
  return methods.data();
}

}  // namespace railmpi::abi

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming)
namespace MPI {

#define RAILMPI_CONSTANT(Class, name, handle) \
  railmpi::abi::CxxObject<decltype(handle)> name(k##Class##Vtable, handle)
#define RAILMPI_SAME(Class, name) RAILMPI_CONSTANT(Class, name, MPI_##name)

RAILMPI_SAME(Intracomm, COMM_WORLD);
RAILMPI_SAME(Intracomm, COMM_SELF);
RAILMPI_SAME(Comm_Null, COMM_NULL);
RAILMPI_SAME(Group, GROUP_NULL);
RAILMPI_SAME(Group, GROUP_EMPTY);
RAILMPI_SAME(Request, REQUEST_NULL);
RAILMPI_SAME(Win, WIN_NULL);
RAILMPI_SAME(Info, INFO_NULL);
RAILMPI_SAME(File, FILE_NULL);
RAILMPI_SAME(Errhandler, ERRHANDLER_NULL);
RAILMPI_SAME(Errhandler, ERRORS_ARE_FATAL);
RAILMPI_SAME(Errhandler, ERRORS_RETURN);
RAILMPI_SAME(Op, OP_NULL);
RAILMPI_SAME(Op, MAX);
RAILMPI_SAME(Op, MIN);
RAILMPI_SAME(Op, SUM);
RAILMPI_SAME(Op, PROD);
RAILMPI_SAME(Op, MAXLOC);
RAILMPI_SAME(Op, MINLOC);
RAILMPI_SAME(Op, BAND);
RAILMPI_SAME(Op, BOR);
RAILMPI_SAME(Op, BXOR);
RAILMPI_SAME(Op, LAND);
RAILMPI_SAME(Op, LOR);
RAILMPI_SAME(Op, LXOR);
RAILMPI_SAME(Op, REPLACE);
RAILMPI_SAME(Datatype, DATATYPE_NULL);
RAILMPI_SAME(Datatype, CHAR);
RAILMPI_SAME(Datatype, SHORT);
RAILMPI_SAME(Datatype, INT);
RAILMPI_SAME(Datatype, LONG);
RAILMPI_SAME(Datatype, LONG_LONG);
RAILMPI_SAME(Datatype, LONG_LONG_INT);
RAILMPI_SAME(Datatype, SIGNED_CHAR);
RAILMPI_SAME(Datatype, UNSIGNED_CHAR);
RAILMPI_SAME(Datatype, UNSIGNED_SHORT);
RAILMPI_SAME(Datatype, UNSIGNED);
RAILMPI_SAME(Datatype, UNSIGNED_LONG);
RAILMPI_SAME(Datatype, UNSIGNED_LONG_LONG);
RAILMPI_SAME(Datatype, FLOAT);
RAILMPI_SAME(Datatype, DOUBLE);
RAILMPI_SAME(Datatype, LONG_DOUBLE);
RAILMPI_SAME(Datatype, BYTE);
RAILMPI_SAME(Datatype, PACKED);
RAILMPI_SAME(Datatype, WCHAR);
RAILMPI_SAME(Datatype, FLOAT_INT);
RAILMPI_SAME(Datatype, DOUBLE_INT);
RAILMPI_SAME(Datatype, LONG_INT);
RAILMPI_SAME(Datatype, SHORT_INT);
RAILMPI_SAME(Datatype, LONG_DOUBLE_INT);
RAILMPI_SAME(Datatype, INTEGER);
RAILMPI_SAME(Datatype, INTEGER1);
RAILMPI_SAME(Datatype, INTEGER2);
RAILMPI_SAME(Datatype, INTEGER4);
RAILMPI_SAME(Datatype, REAL);
RAILMPI_SAME(Datatype, REAL2);
RAILMPI_SAME(Datatype, REAL4);
RAILMPI_SAME(Datatype, REAL8);
RAILMPI_SAME(Datatype, DOUBLE_PRECISION);
RAILMPI_SAME(Datatype, LOGICAL);
RAILMPI_SAME(Datatype, CHARACTER);
RAILMPI_CONSTANT(Datatype, TWOINT, MPI_2INT);
RAILMPI_CONSTANT(Datatype, TWOREAL, MPI_2REAL);
RAILMPI_CONSTANT(Datatype, TWODOUBLE_PRECISION, MPI_2DOUBLE_PRECISION);
RAILMPI_CONSTANT(Datatype, TWOINTEGER, MPI_2INTEGER);
RAILMPI_CONSTANT(Datatype, F_COMPLEX, MPI_COMPLEX);
RAILMPI_CONSTANT(Datatype, F_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX);
RAILMPI_CONSTANT(Datatype, BOOL, MPI_CXX_BOOL);
RAILMPI_CONSTANT(Datatype, COMPLEX, MPI_CXX_FLOAT_COMPLEX);
RAILMPI_CONSTANT(Datatype, DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX);
RAILMPI_CONSTANT(Datatype, LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);

Errhandler ERRORS_THROW_EXCEPTIONS{{kErrhandlerVtable, MPI_ERRHANDLER_NULL}};
extern void* const BOTTOM = MPI_BOTTOM;
extern void* const IN_PLACE = MPI_IN_PLACE;
const char** ARGV_NULL = nullptr;
const char*** ARGVS_NULL = nullptr;
int mpi_errno = MPI_SUCCESS;

}  // namespace MPI
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
