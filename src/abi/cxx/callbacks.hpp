// C's callbacks for those of the C++ bindings, in either family. Each family defines
// MPI::lend(std::type_identity<Class>, handle, use), which gives `use` an object of that handle.
#pragma once

#include <map>
#include <mutex>
#include <type_traits>

#include "abi/boxed.hpp"

namespace railmpi::abi {

enum class CommClass { kIntra, kInter, kCart, kGraph };

inline CommClass class_of(MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  int inter = 0;
  PMPI_Topo_test(comm, &topology);
  PMPI_Comm_test_inter(comm, &inter);
  if (topology == MPI_CART) return CommClass::kCart;
  if (topology == MPI_GRAPH) return CommClass::kGraph;
  return inter != 0 ? CommClass::kInter : CommClass::kIntra;
}

// C gives an error handler no state, so the program's function is found by the handler's handle.
template <typename Class, typename CHandle, auto kCreate, auto kGet>
class CxxHandlers {
 public:
  using Function = void(Class&, int*, ...);

  static MPI_Errhandler create(Function* function) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    kCreate(call, &handler);
    const std::scoped_lock lock(mutex);
    functions[handler] = function;
    return handler;
  }

 private:
  static Function* function_of(MPI_Errhandler handler) {
    const std::scoped_lock lock(mutex);
    return functions.at(handler);
  }

  static void call(CHandle* owner, int* code, ...) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    kGet(*owner, &handler);
    Function* function = function_of(handler);
    PMPI_Errhandler_free(&handler);
    lend(std::type_identity<Class>(), *owner, [&](Class& object) { function(object, code); });
#ifdef MPICH
    // Its inline methods give any error that is returned to the handler once more.
    *code = MPI_SUCCESS;
#endif
  }

  static inline std::mutex mutex;
  static inline std::map<MPI_Errhandler, Function*> functions;
};

// Each callback of a key is either C's or C++'s.
template <typename Class, typename CHandle, typename Value = void*>
struct CxxKey {
  static int on_copy(CHandle owner, int key, void* self, void* in, void* out, int* flag) {
    const auto& callbacks = *static_cast<CxxKey*>(self);
    if (callbacks.c_copy) return callbacks.c_copy(owner, key, callbacks.state, in, out, flag);
    bool keep = false;
    const int code = lend(std::type_identity<Class>(), owner, [&](Class& object) {
      return callbacks.copy(object, key, callbacks.state, in, out, keep);
    });
    *flag = keep ? 1 : 0;
    return code;
  }

  static int on_delete(CHandle owner, int key, void* value, void* self) {
    const auto& callbacks = *static_cast<CxxKey*>(self);
    if (callbacks.c_delete) return callbacks.c_delete(owner, key, value, callbacks.state);
    return lend(std::type_identity<Class>(), owner, [&](Class& object) {
      return callbacks.remove(object, key, value, callbacks.state);
    });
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

// Made with new. Open MPI's header does that itself, so the layout is fixed.
template <typename Status>
struct CxxRequest {
  static int on_query(void* self, MPI_Status* status) {
    const auto& request = *static_cast<CxxRequest*>(self);
    return lend(std::type_identity<Status>(), *status, [&](Status& filled) {
      const int code = request.query(request.state, filled);
      *status = c_status(filled);
      return code;
    });
  }

  static int on_free(void* self) {
    const auto* request = static_cast<CxxRequest*>(self);
    const int code = request->free != nullptr ? request->free(request->state) : MPI_SUCCESS;
    delete request;
    return code;
  }

  static int on_cancel(void* self, int complete) {
    const auto& request = *static_cast<CxxRequest*>(self);
    return request.cancel(request.state, complete != 0);
  }

  void* state;
  int (*query)(void*, Status&);
  int (*free)(void*);
  int (*cancel)(void*, bool);
};

}  // namespace railmpi::abi
