// What the entry points of api/functions/one_sided.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/rma/access.hpp"

namespace railmpi::abi {

inline const mpi::Window* window_or_null(const char* name, MPI_Win handle) {
  return handle == MPI_WIN_NULL ? nullptr : &object<mpi::Window>(handle, MPI_WIN_NULL, name);
}

// The core checks that the window has so many ranks.
[[gnu::always_inline]] inline int window_rank(const char* name, int rank) {
  return rank == MPI_PROC_NULL ? mpi::kProcNull : not_negative(ErrorClass::kRank, name, rank);
}

inline mpi::Assertions assertions(const char* name, int bits) {
  constexpr int kAll = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                       MPI_MODE_NOSUCCEED;
  if ((bits & ~kAll) != 0) {
    fail(ErrorClass::kAssert, "{} is {:#x}, which is not made of assertions", name, bits);
  }
  return {.no_check = (bits & MPI_MODE_NOCHECK) != 0,
          .no_succeed = (bits & MPI_MODE_NOSUCCEED) != 0};
}

inline mpi::LockKind lock_type(const char* name, int value) {
  if (value == MPI_LOCK_SHARED) return mpi::LockKind::kShared;
  if (value == MPI_LOCK_EXCLUSIVE) return mpi::LockKind::kExclusive;
  fail(ErrorClass::kLocktype, "{} is {}, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", name, value);
}

[[gnu::always_inline]] inline mpi::Place place(const char* name, int rank, MPI_Aint displacement,
                                               MPI_Count count, mpi::Datatype& datatype) {
  return {window_rank(name, rank), displacement, count, &datatype};
}

inline mpi::Place place(const char* name, int rank, MPI_Aint displacement,
                        mpi::Datatype& datatype) {
  return place(name, rank, displacement, 1, datatype);
}

inline mpi::Data element(const char* name, const void* base, mpi::Datatype& datatype) {
  return data(name, base, 1, datatype);
}

inline datatype::Operation operation_of(const mpi::Op& op) {
  const auto* operation = std::get_if<datatype::Operation>(&op.function);
  if (operation == nullptr) fail(ErrorClass::kOp, "one-sided calls need a predefined operation");
  return *operation;
}

// For MPI_Accumulate.
inline mpi::Update update(const char* name, const void* base, MPI_Count count,
                          mpi::Datatype& datatype, const mpi::Op& op) {
  const datatype::Operation operation = operation_of(op);
  if (operation == datatype::Operation::kNoOp) {
    fail(ErrorClass::kOp, "MPI_NO_OP is only for calls that fetch");
  }
  return {operation, data(name, base, count, datatype)};
}

// For MPI_Get_accumulate, which with MPI_NO_OP ignores all that describes the origin's buffer.
inline mpi::Update update(const char* name, const void* base, MPI_Count elements, MPI_Datatype type,
                          const mpi::Op& op) {
  const datatype::Operation operation = operation_of(op);
  if (operation == datatype::Operation::kNoOp) return {operation};
  return {operation,
          data(name, base, count("origin_count", elements), committed("origin_datatype", type))};
}

// For MPI_Fetch_and_op.
inline mpi::Update update(const char* name, const void* base, mpi::Datatype& datatype,
                          const mpi::Op& op) {
  const datatype::Operation operation = operation_of(op);
  if (operation == datatype::Operation::kNoOp) return {operation};
  return {operation, element(name, base, datatype)};
}

// The predefined keys are no objects: in MPICH's ABI they would have the slots of a communicator's.
inline std::optional<void*> win_get_attr(mpi::Window& window, int key) {
  // In the order of mpi::Window::Flavor.
  static int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                          MPI_WIN_FLAVOR_SHARED};
  static int model = MPI_WIN_UNIFIED;
  switch (key) {
    case MPI_WIN_BASE: return window.own().base;
    case MPI_WIN_SIZE: return &window.members[window.comm->rank()].size;
    case MPI_WIN_DISP_UNIT: return &window.narrow_unit;
    case MPI_WIN_CREATE_FLAVOR: return &flavors[static_cast<int>(window.flavor)];
    case MPI_WIN_MODEL: return &model;
    default: return window.attribute(keyval("win_keyval", key, mpi::Keyval::Owner::kWin));
  }
}

}  // namespace railmpi::abi
