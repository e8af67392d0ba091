// The few methods of Open MPI's C++ bindings that are not inline: mostly those with callbacks.
#include <map>
#include <mutex>

#include "abi/boxed.hpp"
#include "abi/openmpi/cxx_classes.hpp"

namespace railmpi::abi {
namespace {

CxxObject<MPI_Datatype> cxx_object(MPI_Datatype type) { return {kDatatypeVtable, type}; }
CxxObject<MPI_Win> cxx_object(MPI_Win window) { return {kWinVtable, window}; }
CxxObject<MPI_File> cxx_object(MPI_File file) { return {kFileVtable, file}; }

CxxObject<MPI_Comm> cxx_object(MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  int inter = 0;
  PMPI_Topo_test(comm, &topology);
  PMPI_Comm_test_inter(comm, &inter);
  if (topology == MPI_CART) return {kCartcommVtable, comm};
  if (topology == MPI_GRAPH) return {kGraphcommVtable, comm};
  return {inter != 0 ? kIntercommVtable : kIntracommVtable, comm};
}

// C gives an error handler no state, so the program's function is found by the handler's handle.
template <typename Class, typename CHandle, auto kCreate, auto kGet>
class CxxHandlers {
 public:
  using Function = void(Class&, int*, ...);

  static MPI::Errhandler create(Function* function) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    kCreate(call, &handler);
    const std::scoped_lock lock(mutex);
    functions[handler] = function;
    return {{kErrhandlerVtable, handler}};
  }

 private:
  static void call(CHandle* owner, int* code, ...) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    kGet(*owner, &handler);
    Function* function = (std::scoped_lock(mutex), functions.at(handler));
    PMPI_Errhandler_free(&handler);
    CxxObject<CHandle> object = cxx_object(*owner);
    function(reinterpret_cast<Class&>(object), code);
  }

  static inline std::mutex mutex;
  static inline std::map<MPI_Errhandler, Function*> functions;
};

// Each callback of a key is either C's or C++'s.
template <typename Class, typename CHandle, typename Value>
struct CxxKey {
  static int on_copy(CHandle owner, int key, void* self, void* in, void* out, int* flag) {
    const auto& callbacks = *static_cast<CxxKey*>(self);
    if (callbacks.c_copy) return callbacks.c_copy(owner, key, callbacks.state, in, out, flag);
    CxxObject<CHandle> object = cxx_object(owner);
    bool keep = false;
    const int code =
        callbacks.copy(reinterpret_cast<Class&>(object), key, callbacks.state, in, out, keep);
    *flag = keep ? 1 : 0;
    return code;
  }

  static int on_delete(CHandle owner, int key, void* value, void* self) {
    const auto& callbacks = *static_cast<CxxKey*>(self);
    if (callbacks.c_delete) return callbacks.c_delete(owner, key, value, callbacks.state);
    CxxObject<CHandle> object = cxx_object(owner);
    return callbacks.remove(reinterpret_cast<Class&>(object), key, value, callbacks.state);
  }

  template <typename Create>
  int create(Create create_keyval, int& keyval) const {
    return create_keyval(c_copy || copy ? on_copy : nullptr,
                         c_delete || remove ? on_delete : nullptr, &keyval, boxed(*this));
  }

  int (*c_copy)(CHandle, int, void*, void*, void*, int*);
  int (*c_delete)(CHandle, int, void*, void*);
  int (*copy)(const Class&, int, void*, Value, void*, bool&);
  int (*remove)(Class&, int, void*, void*);
  void* state;
};

// MPI::Grequest::Start allocates it.
struct CxxRequest {
  void* state;
  int (*query)(void*, MPI::Status&);
  int (*free)(void*);
  int (*cancel)(void*, bool);
};

void throw_cxx_exception(MPI_Comm* /*comm*/, int* code, ...) { throw MPI::Exception(*code); }

}  // namespace
}  // namespace railmpi::abi

using railmpi::abi::CxxHandlers;
using railmpi::abi::CxxKey;
using railmpi::abi::CxxRequest;

namespace MPI {

// The constructor of the derived class sets the vtable.
Comm::Comm() : object(kComm_NullVtable, MPI_COMM_NULL) {}
Comm::Comm(const Comm_Null& other) : object(other.object) {}

void Datatype::Free() { MPI_Type_free(&object.value); }
void Win::Free() { MPI_Win_free(&object.value); }
void File::Close() { MPI_File_close(&object.value); }

Errhandler Comm::Create_errhandler(void (*function)(Comm&, int*, ...)) {
  return CxxHandlers<Comm, MPI_Comm, MPI_Comm_create_errhandler, PMPI_Comm_get_errhandler>::create(
      function);
}

Errhandler Win::Create_errhandler(void (*function)(Win&, int*, ...)) {
  return CxxHandlers<Win, MPI_Win, MPI_Win_create_errhandler, PMPI_Win_get_errhandler>::create(
      function);
}

Errhandler File::Create_errhandler(void (*function)(File&, int*, ...)) {
  return CxxHandlers<File, MPI_File, MPI_File_create_errhandler, PMPI_File_get_errhandler>::create(
      function);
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

int ompi_mpi_cxx_grequest_query_fn_intercept(const CxxRequest* request, MPI_Status* status) {
  MPI::Status filled{{kStatusVtable, *status}};
  const int code = request->query(request->state, filled);
  *status = filled.object.value;
  return code;
}

int ompi_mpi_cxx_grequest_free_fn_intercept(const CxxRequest* request) {
  const int code = request->free(request->state);
  delete request;
  return code;
}

int ompi_mpi_cxx_grequest_cancel_fn_intercept(const CxxRequest* request, int complete) {
  return request->cancel(request->state, complete != 0);
}
}
#pragma GCC visibility pop
