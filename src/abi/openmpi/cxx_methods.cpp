// The few methods of Open MPI's C++ bindings that are not inline: mostly those with callbacks.
#include "abi/cxx/callbacks.hpp"
#include "abi/openmpi/cxx_classes.hpp"

namespace railmpi::abi {
namespace {

CxxObject<MPI_Datatype> cxx_object(MPI_Datatype type) { return {kDatatypeVtable, type}; }
CxxObject<MPI_Win> cxx_object(MPI_Win window) { return {kWinVtable, window}; }
CxxObject<MPI_File> cxx_object(MPI_File file) { return {kFileVtable, file}; }
CxxObject<MPI_Status> cxx_object(const MPI_Status& status) { return {kStatusVtable, status}; }

CxxObject<MPI_Comm> cxx_object(MPI_Comm comm) {
  const CommClass its_class = class_of(comm);
  if (its_class == CommClass::kCart) return {kCartcommVtable, comm};
  if (its_class == CommClass::kGraph) return {kGraphcommVtable, comm};
  return {its_class == CommClass::kInter ? kIntercommVtable : kIntracommVtable, comm};
}

void throw_cxx_exception(MPI_Comm* /*comm*/, int* code, ...) { throw MPI::Exception(*code); }

}  // namespace
}  // namespace railmpi::abi

using railmpi::abi::CxxHandlers;
using railmpi::abi::CxxKey;
using CxxRequest = railmpi::abi::CxxRequest<MPI::Status>;

namespace MPI {

template <typename Class, typename CHandle, typename Use>
static auto lend(std::type_identity<Class> /*class*/, CHandle handle, Use use) {
  auto object = railmpi::abi::cxx_object(handle);
  return use(reinterpret_cast<Class&>(object));
}

static MPI_Status c_status(const Status& status) { return status.object.value; }

// The constructor of the derived class sets the vtable.
Comm::Comm() : object(kComm_NullVtable, MPI_COMM_NULL) {}
Comm::Comm(const Comm_Null& other) : object(other.object) {}

void Datatype::Free() { MPI_Type_free(&object.value); }
void Win::Free() { MPI_Win_free(&object.value); }
void File::Close() { MPI_File_close(&object.value); }

Errhandler Comm::Create_errhandler(void (*function)(Comm&, int*, ...)) {
  using All = CxxHandlers<Comm, MPI_Comm, MPI_Comm_create_errhandler, PMPI_Comm_get_errhandler>;
  return {{kErrhandlerVtable, All::create(function)}};
}

Errhandler Win::Create_errhandler(void (*function)(Win&, int*, ...)) {
  using All = CxxHandlers<Win, MPI_Win, MPI_Win_create_errhandler, PMPI_Win_get_errhandler>;
  return {{kErrhandlerVtable, All::create(function)}};
}

Errhandler File::Create_errhandler(void (*function)(File&, int*, ...)) {
  using All = CxxHandlers<File, MPI_File, MPI_File_create_errhandler, PMPI_File_get_errhandler>;
  return {{kErrhandlerVtable, All::create(function)}};
}

int Comm::do_create_keyval(MPI_Comm_copy_attr_function* c_copy,
                           MPI_Comm_delete_attr_function* c_delete,
                           int (*copy)(const Comm&, int, void*, void*, void*, bool&),
                           int (*remove)(Comm&, int, void*, void*), void* state, int& keyval) {
  return CxxKey<Comm, MPI_Comm, void*>{c_copy, c_delete, copy, remove, state}.create(
      MPI_Comm_create_keyval, keyval);
}

int Datatype::do_create_keyval(MPI_Type_copy_attr_function* c_copy,
                               MPI_Type_delete_attr_function* c_delete,
                               int (*copy)(const Datatype&, int, void*, const void*, void*, bool&),
                               int (*remove)(Datatype&, int, void*, void*), void* state,
                               int& keyval) {
  return CxxKey<Datatype, MPI_Datatype, const void*>{c_copy, c_delete, copy, remove, state}.create(
      MPI_Type_create_keyval, keyval);
}

int Win::do_create_keyval(MPI_Win_copy_attr_function* c_copy,
                          MPI_Win_delete_attr_function* c_delete,
                          int (*copy)(const Win&, int, void*, void*, void*, bool&),
                          int (*remove)(Win&, int, void*, void*), void* state, int& keyval) {
  return CxxKey<Win, MPI_Win, void*>{c_copy, c_delete, copy, remove, state}.create(
      MPI_Win_create_keyval, keyval);
}

Exception::Exception(int code) : code_(code), text_(new char[MPI_MAX_ERROR_STRING]()) {
  int length = 0;
  PMPI_Error_class(code_, &class_);
  PMPI_Error_string(code_, text_, &length);
}

void InitializeIntercepts() {
  PMPI_Comm_create_errhandler(railmpi::abi::throw_cxx_exception,
                              &ERRORS_THROW_EXCEPTIONS.object.value);
}

}  // namespace MPI

#pragma GCC visibility push(default)
extern "C" {

void ompi_mpi_cxx_op_intercept(const void* in, void* inout, const int* length,
                               const MPI_Datatype* type,
                               void (*function)(const void*, void*, int, const MPI::Datatype&)) {
  function(in, inout, *length, {railmpi::abi::cxx_object(*type)});
}

int ompi_mpi_cxx_grequest_query_fn_intercept(void* request, MPI_Status* status) {
  return CxxRequest::on_query(request, status);
}

int ompi_mpi_cxx_grequest_free_fn_intercept(void* request) { return CxxRequest::on_free(request); }

int ompi_mpi_cxx_grequest_cancel_fn_intercept(void* request, int complete) {
  return CxxRequest::on_cancel(request, complete);
}
}
#pragma GCC visibility pop
