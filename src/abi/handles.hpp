// Between the program's handles and the core's objects.
#pragma once

#include <span>

#include "abi/c_api.hpp"
#include "abi/values.hpp"
#include "mpi/core/info.hpp"
#include "mpi/core/instance.hpp"
#include "mpi/datatype/datatypes.hpp"
#include "mpi/p2p/probe.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::abi {

[[noreturn, gnu::cold]] void refuse_handle(const mpi::Species&, const char* name,
                                           std::uintptr_t handle, bool null);

// As the program would print it.
template <typename CHandle>
std::uintptr_t bits_of(CHandle handle) {
  if constexpr (std::is_pointer_v<CHandle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<mpi::Handle>(handle);
  }
}

template <typename T, mpi::Locking Lock = mpi::Locking::kLocked, typename CHandle>
[[gnu::always_inline]] inline T& object(CHandle handle, CHandle null, const char* name) {
  T* found = mpi::find<T, Lock>(Traits::to_integer(handle));
  if (found == nullptr) [[unlikely]] {
    refuse_handle(T::kSpecies, name, bits_of(handle), handle == null);
  }
  return *found;
}

template <typename T, typename CHandle>
CHandle hand_out(const mpi::Ref<T>& object, CHandle null) {
  return object ? Traits::to_handle<CHandle>(object->hand_out()) : null;
}

// Leaves out those of the library's own keys that are too long for this ABI to read back.
MPI_Info hand_out(const mpi::Ref<mpi::Info>&, MPI_Info null);

// Only the null request is predefined, so every ABI passes the others as they are.
inline MPI_Request hand_out(const mpi::Request& request) {
  return (MPI_Request)std::uintptr_t{request.handle};  // NOLINT: an int or a pointer
}

[[gnu::always_inline]] inline mpi::Request& request(const char* name, MPI_Request handle) {
  mpi::Request* found = mpi::instance->requests.find(bits_of(handle));
  if (found == nullptr) [[unlikely]] {
    refuse_handle(mpi::RequestPool::kSpecies, name, bits_of(handle), handle == MPI_REQUEST_NULL);
  }
  return *found;
}

// In Open MPI, a type that was only resized needs no commit of its own.
[[gnu::cold]] void commit_or_refuse(const char* name, mpi::Datatype&);

[[gnu::always_inline]] inline mpi::Datatype& committed(const char* name, MPI_Datatype handle) {
  auto& datatype = object<mpi::Datatype>(handle, MPI_DATATYPE_NULL, name);
  if (datatype.plain_size() == 0 && !datatype.committed()) [[unlikely]] {
    commit_or_refuse(name, datatype);
  }
  return datatype;
}

// Programs give a null or uncommitted type for an empty message, and other libraries let them.
[[gnu::always_inline]] inline mpi::Datatype& message_type(const char* name, MPI_Datatype handle,
                                                          MPI_Count count) {
  auto* found = mpi::find<mpi::Datatype>(Traits::to_integer(handle));
  if (found != nullptr && (found->plain_size() != 0 || found->committed())) [[likely]] {
    return *found;
  }
  const bool is_excused = count == 0 && (found != nullptr || handle == MPI_DATATYPE_NULL);
  return committed(name, is_excused ? MPI_BYTE : handle);
}

struct Types : SmallVector<datatype::TypePtr, 8> {
  Types(const MPI_Datatype* handles, MPI_Count count, const char* name);
};

// Null for MPI_INFO_NULL.
const mpi::Info* hints(const char* name, MPI_Info);
mpi::Keyval& keyval(const char* name, int handle, mpi::Keyval::Owner);

template <typename CHandle>
int to_int(CHandle handle) {
  return Traits::to_number(static_cast<mpi::Handle>(Traits::to_integer(handle)));
}

template <typename CHandle>
CHandle from_int(int number) {
  return Traits::to_handle<CHandle>(Traits::from_number<CHandle>(number));
}

// The view of an array of requests that mpi/p2p/completion.hpp describes. Const handles are
// watched.
template <typename CHandle>
class Requests {
 public:
  static constexpr bool kWatched = std::is_const_v<CHandle>;

  Requests(CHandle* handles, int count, const char* name)
      : handles_(array(handles, count, name)), name_(name) {}

  int size() const { return static_cast<int>(handles_.size()); }
  [[gnu::always_inline]] mpi::Request* operator[](int index) const {
    return handles_[index] == MPI_REQUEST_NULL ? nullptr : &request(name_, handles_[index]);
  }
  void clear(int index) const { handles_[index] = MPI_REQUEST_NULL; }

 private:
  std::span<CHandle> handles_;
  const char* name_;
};

class MessageSlot {
 public:
  MessageSlot(MPI_Message* handle, const char* name)
      : handle_(*pointer(handle, name)),
        message_(object<mpi::Message>(handle_, MPI_MESSAGE_NULL, name)) {}

  mpi::Message& take() const {
    handle_ = MPI_MESSAGE_NULL;
    return message_;
  }

 private:
  MPI_Message& handle_;
  mpi::Message& message_;
};

}  // namespace railmpi::abi
