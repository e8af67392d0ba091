// Statuses in the program's own layout.
#pragma once

#include "abi/values.hpp"

namespace railmpi::abi {

// The view of an array of statuses that mpi/p2p/completion.hpp describes.
class Statuses {
 public:
  [[gnu::always_inline]] explicit Statuses(MPI_Status* first) : first_(first) {}

  [[gnu::always_inline]] void set(int index, const mpi::Status& status) const {
    if (!wanted()) return;
    first_[index].MPI_SOURCE = rank_out(status.source);
    first_[index].MPI_TAG = tag_out(status.tag);
    Traits::set_private(first_[index], status);
  }

  void set_error(int index, int code) const {
    if (wanted()) first_[index].MPI_ERROR = code;
  }

 private:
  // MPI_STATUS_IGNORE is 0 or 1. Where it is 1, MPICH's files take a null pointer for it too.
  bool wanted() const {
    return reinterpret_cast<std::uintptr_t>(first_) >
           reinterpret_cast<std::uintptr_t>(MPI_STATUS_IGNORE);
  }

  MPI_Status* first_;
};

template <typename Status>
Status* real_status(const char* name, Status* status) {
  if (status == MPI_STATUS_IGNORE) fail(ErrorClass::kArg, "{} is MPI_STATUS_IGNORE", name);
  return pointer(status, name);
}

inline mpi::Status status(const char* name, const MPI_Status* status) {
  const mpi::Status read = Traits::get_private(*real_status(name, status));
  if (!std::in_range<MPI_Count>(read.size)) fail(ErrorClass::kArg, "{} was never set", name);
  return read;
}

// A Fortran status is the C one, seen as an array.
inline void copy_status(const void* from, void* to) {
  static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint));
  std::memcpy(to, from, sizeof(MPI_Status));
}

}  // namespace railmpi::abi
