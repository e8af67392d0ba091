// What the program names by a handle: how it is found, and how long it lives.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/assert.hpp"
#include "base/error.hpp"
#include "base/non_copyable.hpp"
#include "base/objects/ref.hpp"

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
inline constexpr std::size_t kHandleKinds = static_cast<std::size_t>(HandleKind::kSession) + 1;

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

// The part of an object that a look-up reads.
struct Label {
  std::uintptr_t handle = 0;
};

// Finds the objects of one kind by their handles, and never believes a handle that it did not give.
// The number of slots is a power of two and none is null, so one comparison checks any integer.
class Registry : NonCopyable {
 public:
  Label& slot_for(std::uintptr_t handle) const { return *slots_[handle & mask_]; }
  // The same for a thread without the lock, while another may add objects. A mask is published
  // after its slots, and slots that were outgrown are kept.
  Label& slot_without_lock(std::uintptr_t handle) {
    const std::uintptr_t mask = std::atomic_ref(mask_).load(std::memory_order_acquire);
    return *std::atomic_ref(slots_).load(std::memory_order_acquire)[handle & mask];
  }

  Handle take(HandleKind);
  void give_back(Handle);
  void occupy(Label&);
  void vacate(Handle);
  void vacate_all();
  // For a predefined object that is made only after others may have been.
  void reserve(Handle handle) { extend_to(index_of(handle)); }

 private:
  Handle take_new(HandleKind);
  void extend_to(std::size_t index);

  // Even slots are vacant with an odd handle and odd slots with an even one, so neither matches.
  Label vacant_[2] = {{1}, {0}};
  Label* no_slots_[2] = {&vacant_[0], &vacant_[1]};

  Label* const* slots_ = no_slots_;
  std::uintptr_t mask_ = 1;
  std::vector<Label*> storage_;
  std::vector<std::vector<Label*>> outgrown_;
  std::size_t used_ = 0;
  // The first `spares_` are handles to give again.
  std::vector<Handle> spare_;
  std::size_t spares_ = 0;
};

// Whether a call holds the progress lock. One that does not may read only what never changes in the
// objects that it is given.
enum class Locking : std::uint8_t { kLocked, kUnlocked };

// Null if the handle names no T.
template <typename T, Locking = Locking::kLocked>
T* find(std::uintptr_t handle);

// How errors speak of a kind of object.
struct Species {
  HandleKind kind;
  ErrorClass error_class;
  std::string_view noun;
};

// Lives while the program holds its handle or a Ref points to it. A subclass has a static
// `kSpecies`.
class Object : NonCopyable, private Label {
 public:
  Handle handle() const { return static_cast<Handle>(Label::handle); }
  HandleKind kind() const { return kind_; }
  bool predefined() const { return predefined_; }

  // Gives it a handle of the ABI's, which no call frees.
  void predefine(Handle);
  // Each handle that the program is given, it gives back by a call such as MPI_Group_free.
  Handle hand_out();
  void take_back();

  void retain() { ++references_; }
  void release() {
    RAILMPI_ASSERT(references_ != 0);
    if (--references_ == 0) [[unlikely]] {
      destroy();
    }
  }

 protected:
  explicit Object(const Species& species) : kind_(species.kind) {}
  virtual ~Object();

  // Like predefine(), but the handle does not find it, and nothing keeps it alive.
  void take_predefined_handle(Handle);
  // The handle goes on working for as long as the object lives.
  void keep_handle_after_free() { ++handed_out_; }

 private:
  template <typename T, Locking>
  friend T* find(std::uintptr_t handle);

  Registry& registry() const;
  void destroy();

  std::uint32_t references_ = 0;
  bool predefined_ = false;
  HandleKind kind_;
  // Were the counts neighbours, the compiler would load both at once, which waits for either store.
  std::uint32_t handed_out_ = 0;
};

// The progress lock guards the count of an Object.
using railmpi::Ref;

template <typename T, typename... Args>
Ref<T> make(Args&&... args) {
  return Ref<T>(*new T(std::forward<Args>(args)...));
}

}  // namespace railmpi::mpi
