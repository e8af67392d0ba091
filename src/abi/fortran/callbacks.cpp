// Fortran's callbacks, as the C functions take them, and the predefined ones.
#include <bit>
#include <memory>

#include "abi/boxed.hpp"
#include "abi/fortran/calls.hpp"

// Where a handle is one number in both languages, Fortran can read it through C's pointer.
#ifndef RAILMPI_FOR_FORTRAN
#define RAILMPI_FOR_FORTRAN(name) MPI_##name
static_assert(std::endian::native == std::endian::little);
#endif

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define RAILMPI_ATTRIBUTE_CALLBACKS(prefix, Number)                                            \
  void prefix##null_copy_fn_(int*, int*, Number*, Number*, Number*, int* flag, int* ierror) {  \
    *flag = 0;                                                                                 \
    *ierror = MPI_SUCCESS;                                                                     \
  }                                                                                            \
  void prefix##dup_fn_(int*, int*, Number*, Number* in, Number* out, int* flag, int* ierror) { \
    *out = *in;                                                                                \
    *flag = 1;                                                                                 \
    *ierror = MPI_SUCCESS;                                                                     \
  }                                                                                            \
  void prefix##null_delete_fn_(int*, int*, Number*, Number*, int* ierror) { *ierror = MPI_SUCCESS; }

RAILMPI_ATTRIBUTE_CALLBACKS(mpi_, int)
RAILMPI_ATTRIBUTE_CALLBACKS(mpi_comm_, MPI_Aint)
RAILMPI_ATTRIBUTE_CALLBACKS(mpi_type_, MPI_Aint)
RAILMPI_ATTRIBUTE_CALLBACKS(mpi_win_, MPI_Aint)

// Only their addresses matter.
void mpi_conversion_fn_null_() {}
void mpi_conversion_fn_null_c_() {}

// The compiler cannot know that it leaves the buffer alone, which is its purpose.
void mpi_f_sync_reg_(void* /*buffer*/) {}

#define RAILMPI_ALSO(name, other) [[gnu::alias(#name "_")]] decltype(name##_) other;
#ifdef RAILMPI_IN_CALLBACKS_MODULE
// Those of Intel MPI's module are BIND(C).
#define RAILMPI_OTHER_NAMES(name) \
  RAILMPI_ALSO(name, p##name##_)  \
  RAILMPI_ALSO(name, name) RAILMPI_ALSO(name, RAILMPI_IN_CALLBACKS_MODULE(name))
#else
#define RAILMPI_OTHER_NAMES(name) RAILMPI_ALSO(name, p##name##_)
#endif
#define RAILMPI_OTHER_CALLBACK_NAMES(prefix) \
  RAILMPI_OTHER_NAMES(prefix##null_copy_fn)  \
  RAILMPI_OTHER_NAMES(prefix##dup_fn) RAILMPI_OTHER_NAMES(prefix##null_delete_fn)

RAILMPI_OTHER_CALLBACK_NAMES(mpi_)
RAILMPI_OTHER_CALLBACK_NAMES(mpi_comm_)
RAILMPI_OTHER_CALLBACK_NAMES(mpi_type_)
RAILMPI_OTHER_CALLBACK_NAMES(mpi_win_)
RAILMPI_OTHER_NAMES(mpi_conversion_fn_null)
RAILMPI_OTHER_NAMES(mpi_conversion_fn_null_c)
RAILMPI_ALSO(mpi_conversion_fn_null_c, mpi_f08_callbacks_mp_mpi_conversion_fn_null_c_)
RAILMPI_ALSO(mpi_f_sync_reg, pmpi_f_sync_reg_)
RAILMPI_ALSO(mpi_f_sync_reg, mpi_f_sync_reg_f08_)
RAILMPI_ALSO(mpi_f_sync_reg, pmpi_f_sync_reg_f08_)
RAILMPI_ALSO(mpi_f_sync_reg, mpi_f_sync_reg_f08ts_)
RAILMPI_ALSO(mpi_f_sync_reg, pmpir_f_sync_reg_f08ts_)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
}
#pragma GCC visibility pop

namespace railmpi::abi::fortran {
namespace {

// Every argument goes by reference, and the last is the error code.
template <typename... Arguments>
int call_back(Procedure procedure, Arguments*... arguments) {
  int code = MPI_SUCCESS;
  reinterpret_cast<void (*)(Arguments * ..., int*)>(procedure)(arguments..., &code);
  return code;
}

template <typename Function>
int create_op(int (*create)(Function*, int, MPI_Op*), Procedure function, int commute, int* op) {
  return create(reinterpret_cast<Function*>(function), commute, Slot<MPI_Op>(op, MPI_OP_NULL));
}

template <typename Function>
int create_errhandler(int (*create)(Function*, MPI_Errhandler*), Procedure function, int* handler) {
  return create(reinterpret_cast<Function*>(function),
                Slot<MPI_Errhandler>(handler, MPI_ERRHANDLER_NULL));
}

// The procedures of an attribute key or a data representation, and their extra state.
struct Callbacks {
  Procedure procedures[3];
  MPI_Aint state;
};

template <typename CHandle, typename Number>
int on_copy(CHandle owner, int keyval, void* kept, void* in, void* out, int* flag) {
  const auto& callbacks = *static_cast<const Callbacks*>(kept);
  int handle = to_int(owner);
  auto state = static_cast<Number>(callbacks.state);
  auto original = static_cast<Number>(unbox(in));
  Number copy = 0;
  const int code =
      call_back(callbacks.procedures[0], &handle, &keyval, &state, &original, &copy, flag);
  // A pointer of C's stays one if it is only duplicated.
  if (*flag != 0) *static_cast<void**>(out) = copy == original ? in : box(copy);
  return code;
}

template <typename CHandle, typename Number>
int on_delete(CHandle owner, int keyval, void* attribute, void* kept) {
  const auto& callbacks = *static_cast<const Callbacks*>(kept);
  int handle = to_int(owner);
  auto state = static_cast<Number>(callbacks.state);
  auto value = static_cast<Number>(unbox(attribute));
  return call_back(callbacks.procedures[1], &handle, &keyval, &value, &state);
}

template <typename CHandle, typename Number, typename Create>
int create_keyval(Create create, Procedure copy, Procedure remove, int* keyval, Number state) {
  return create(on_copy<CHandle, Number>, on_delete<CHandle, Number>, keyval,
                boxed(Callbacks{{copy, remove}, state}));
}

// kWhich is 0 for reading, and 1 for writing.
template <int kWhich, typename Count>
int on_convert(void* memory, MPI_Datatype type, Count count, void* stored, MPI_Offset position,
               void* kept) {
  Callbacks callbacks = *static_cast<const Callbacks*>(kept);
  int handle = to_int(type);
  return call_back(callbacks.procedures[kWhich], memory, &handle, &count, stored, &position,
                   &callbacks.state);
}

int on_extent(MPI_Datatype type, MPI_Aint* extent, void* kept) {
  Callbacks callbacks = *static_cast<const Callbacks*>(kept);
  int handle = to_int(type);
  return call_back(callbacks.procedures[2], &handle, extent, &callbacks.state);
}

template <typename Count, typename Register>
int register_with(Register enter, const char* name, Procedure read, Procedure write,
                  Procedure extent, MPI_Aint state) {
  const auto converts = [](Procedure procedure) {
    return procedure != mpi_conversion_fn_null_ && procedure != mpi_conversion_fn_null_c_;
  };
  // A representation is never removed.
  auto* kept = new Callbacks{{read, write, extent}, state};
  const int code = enter(name, converts(read) ? on_convert<0, Count> : nullptr,
                         converts(write) ? on_convert<1, Count> : nullptr, on_extent, kept);
  if (code != MPI_SUCCESS) delete kept;
  return code;
}

struct GeneralizedRequest {
  static int on_query(void* self, MPI_Status* status) {
    auto& request = *static_cast<GeneralizedRequest*>(self);
    return request.call(request.query, status);
  }
  static int on_free(void* self) {
    const std::unique_ptr<GeneralizedRequest> request(static_cast<GeneralizedRequest*>(self));
    return request->call(request->free);
  }
  static int on_cancel(void* self, int complete) {
    auto& request = *static_cast<GeneralizedRequest*>(self);
    return request.call(request.cancel, &complete);
  }

  // Other MPIs pass the program's own variable, so a callback that changes it expects the program
  // to see that. Otherwise the variable may be gone by now.
  template <typename... Arguments>
  int call(Procedure procedure, Arguments*... arguments) {
    const MPI_Aint before = state;
    const int code = call_back(procedure, &state, arguments...);
    if (state != before) *variable = state;
    return code;
  }

  Procedure query;
  Procedure free;
  Procedure cancel;
  MPI_Aint state;
  MPI_Aint* variable;
};

}  // namespace

int op_create(Procedure function, const int* commute, int* op) {
  return create_op(RAILMPI_FOR_FORTRAN(Op_create), function, *commute, op);
}

// Open MPI's ABI lacks it in Fortran.
int op_create_c(Procedure function, const int* commute, int* op) {
  return create_op(MPI_Op_create_c, function, *commute, op);
}

int comm_create_errhandler(Procedure function, int* errhandler) {
  return create_errhandler(RAILMPI_FOR_FORTRAN(Comm_create_errhandler), function, errhandler);
}

int file_create_errhandler(Procedure function, int* errhandler) {
  return create_errhandler(PMPIX_File_create_errhandler_fortran, function, errhandler);
}

int session_create_errhandler(Procedure function, int* errhandler) {
  return create_errhandler(RAILMPI_FOR_FORTRAN(Session_create_errhandler), function, errhandler);
}

int win_create_errhandler(Procedure function, int* errhandler) {
  return create_errhandler(RAILMPI_FOR_FORTRAN(Win_create_errhandler), function, errhandler);
}

int comm_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state) {
  return create_keyval<MPI_Comm>(PMPI_Comm_create_keyval, copy, remove, keyval, *state);
}

int type_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state) {
  return create_keyval<MPI_Datatype>(PMPI_Type_create_keyval, copy, remove, keyval, *state);
}

int win_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state) {
  return create_keyval<MPI_Win>(PMPI_Win_create_keyval, copy, remove, keyval, *state);
}

int keyval_create(Procedure copy, Procedure remove, int* keyval, const int* state) {
  return create_keyval<MPI_Comm>(PMPI_Keyval_create, copy, remove, keyval, *state);
}

int grequest_start(Procedure query, Procedure free, Procedure cancel, MPI_Aint* state,
                   int* request) {
  auto* started = new GeneralizedRequest{query, free, cancel, *state, state};
  const int code = PMPI_Grequest_start(GeneralizedRequest::on_query, GeneralizedRequest::on_free,
                                       GeneralizedRequest::on_cancel, started,
                                       Slot<MPI_Request>(request, MPI_REQUEST_NULL));
  if (code != MPI_SUCCESS) delete started;
  return code;
}

int register_datarep(const char* name, Procedure read, Procedure write, Procedure extent,
                     const MPI_Aint* state, Length length) {
  return register_with<int>(PMPI_Register_datarep, Text(name, length, Leading::kDrop), read, write,
                            extent, *state);
}

int register_datarep_c(const char* name, Procedure read, Procedure write, Procedure extent,
                       const MPI_Aint* state, Length length) {
  return register_with<MPI_Count>(PMPI_Register_datarep_c, Text(name, length, Leading::kDrop), read,
                                  write, extent, *state);
}

}  // namespace railmpi::abi::fortran
