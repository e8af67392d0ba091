// What the program names by a handle: how it is found, and how long it lives.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/pinned.hpp"

namespace railmpi::mpi {

// The integer that stands for an object, in C and in Fortran. A predefined object has the one that
// the ABI gives it. Any other has, from the top: a set bit, its kind, a generation that tells it
// from the recent holders of its slot, and the index of that slot. No ABI predefines such a value.
using Handle = std::uint32_t;

enum class HandleKind : std::uint8_t {
  kComm = 2,
  kGroup,
  kDatatype,
  kOp,
  kInfo,
  kErrhandler,
  kKeyval,
  kMessage,
  kRequest,
  kWin,
  kFile,
  kSession,
};

inline constexpr int kIndexBits = 22;
inline constexpr int kGenerationBits = 5;
inline constexpr std::size_t kMaxHandles = std::size_t{1} << kIndexBits;

constexpr std::size_t index_of(std::uintptr_t handle) { return handle & (kMaxHandles - 1); }

constexpr Handle first_handle(HandleKind kind, std::size_t index) {
  return Handle{1} << 31 | static_cast<Handle>(kind) << (kIndexBits + kGenerationBits) |
         static_cast<Handle>(index);
}

constexpr Handle next_generation(Handle handle) {
  constexpr Handle kMask = ((Handle{1} << kGenerationBits) - 1) << kIndexBits;
  return (handle & ~kMask) | ((handle + (Handle{1} << kIndexBits)) & kMask);
}

// State that lasts as long as the library. It is never destroyed, because a program may call MPI
// from its own exit handlers, and may exit while the service thread runs.
template <typename T>
class Lasting {
 public:
  constexpr Lasting() : value_() {}
  ~Lasting() {}  // NOLINT(modernize-use-equals-default): that would be deleted

  T& operator*() { return value_; }
  T* operator->() { return &value_; }

 private:
  union {
    T value_;
  };
};

class Object;

// Finds the objects of one kind by their handles, and never believes a handle that it did not give.
class Registry {
 public:
  Object* find(std::uintptr_t handle) const;

 private:
  friend class Object;

  Handle take(HandleKind);

  std::vector<Object*> slots_;
  std::vector<Handle> spare_;
};

// How errors speak of a kind of object.
struct Species {
  HandleKind kind;
  ErrorClass error_class;
  std::string_view noun;
};

// Lives while the program holds its handle or a Ref points to it. A subclass has a static
// `kSpecies` and a static `registry`.
class Object : Pinned {
 public:
  Handle handle() const { return handle_; }
  HandleKind kind() const { return kind_; }
  bool predefined() const { return predefined_; }

  // Gives it a handle of the ABI's, which no call frees.
  void predefine(Handle);
  // Each handle that the program is given, it gives back by a call such as MPI_Group_free.
  Handle hand_out();
  void take_back();
  bool last_handle() const { return handed_out_ == 1; }

  void retain() { ++references_; }
  void release() {
    if (--references_ == 0) [[unlikely]] {
      destroy();
    }
  }

 protected:
  Object(const Species& species, Registry& registry) : kind_(species.kind), registry_(registry) {}
  virtual ~Object();

  // The handle goes on working for as long as the object lives.
  void keep_handle_after_free() { ++handed_out_; }

 private:
  void destroy();

  Handle handle_ = 0;
  std::uint32_t references_ = 0;
  std::uint32_t handed_out_ = 0;
  bool predefined_ = false;
  HandleKind kind_;
  Registry& registry_;
};

inline Object* Registry::find(std::uintptr_t handle) const {
  const std::size_t index = index_of(handle);
  if (index >= slots_.size()) return nullptr;
  Object* object = slots_[index];
  return object != nullptr && object->handle() == handle ? object : nullptr;
}

template <typename T>
T* find(std::uintptr_t handle) {
  return static_cast<T*>(T::registry->find(handle));
}

// Shares an object. Counting is not atomic: the program's threads take turns in the library.
template <typename T>
class Ref {
 public:
  constexpr Ref() = default;
  explicit Ref(T& object) : object_(&object) { object.retain(); }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  explicit operator bool() const { return object_ != nullptr; }
  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }

 private:
  T* object_ = nullptr;
};

template <typename T, typename... Args>
Ref<T> make(Args&&... args) {
  return Ref<T>(*new T(std::forward<Args>(args)...));
}

}  // namespace railmpi::mpi
