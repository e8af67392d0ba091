// A rank's part of a window, as those that can address it work on it: the rank itself on behalf of
// distant origins, and the origins that share its memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <set>

#include "datatype/reduce/reduction.hpp"

namespace railmpi::mpi::window {

using datatype::Buffer;
using datatype::Displacement;

enum class LockKind : std::uint8_t { kShared, kExclusive };

// The locks of one part, kept where the part is. All zeros is the state at birth.
class alignas(kCacheLine) Locks {
 public:
  // The lock of MPI_Win_lock. An origin that does not get it joins a queue at the part's rank, and
  // while anyone is in that queue only those who `overtake` may get it.
  bool try_lock(LockKind, bool overtake);
  bool held(LockKind) const;
  // True if there is a queue, whose keeper must then be told.
  [[nodiscard]] bool unlock(LockKind);
  void mark_queue(bool exists);

  // The lock that makes accumulates atomic, for std::scoped_lock. Its holder waits for nothing, and
  // keeps it for a few microseconds.
  void lock();
  void unlock() { updating_.store(false, std::memory_order_release); }

 private:
  std::atomic<std::uint32_t> holders_ = 0;
  std::atomic<bool> updating_ = false;
};

// A predefined operation on elements of one predefined type.
struct Arithmetic {
  // Throws if MPI does not define the one on the other.
  Arithmetic(datatype::Operation, datatype::Predefined);

  bool takes_operand() const { return operation != datatype::Operation::kNoOp; }

  datatype::Operation operation;
  datatype::Predefined basic;
  datatype::Kernel kernel;
  // The packed size of an element.
  std::size_t unit;
};

// Packed bytes from `begin` up to `end`.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// Combines a stretch of `operand` into `place`, each element atomically. Unless
// `former` is empty it gets what was there before.
void accumulate(Locks&, const Arithmetic&, const Buffer& operand, const Buffer& place,
                const Buffer& former, Stretch);

inline constexpr std::size_t kLargestSwap = 16;
// All four have the same size.
void compare_and_swap(Locks&, ByteView desired, ByteView expected, std::byte* place,
                      std::byte* former);

// The offsets of a part that may be accessed. In a dynamic window they are addresses.
class Regions {
 public:
  // Each is false, and changes nothing, if it would overlap another or there is none.
  bool add(Displacement start, Displacement size);
  bool remove(Displacement start);

  bool cover(__int128_t start, __int128_t end) const;

 private:
  // The end of each, by its start.
  std::map<Displacement, Displacement> ends_;
  std::multiset<Displacement> empty_;
};

}  // namespace railmpi::mpi::window
