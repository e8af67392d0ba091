// The locks of a part of a window. The processes of a host share them, and all zeros is the state
// at birth.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/bytes.hpp"

namespace railmpi::mpi::window {

enum class LockKind : std::uint8_t { kShared, kExclusive };

// How a lock is asked for. MPI_Win_lock_all asks only when it first needs a target, by when others
// may be waiting on this origin, so it must not queue behind those who wait on them in turn.
enum class LockRequest : std::uint8_t { kShared, kExclusive, kSharedOvertaking };

inline LockKind kind_of(LockRequest request) {
  return request == LockRequest::kExclusive ? LockKind::kExclusive : LockKind::kShared;
}

// The lock of MPI_Win_lock. Those who must wait draw tickets, so the part's rank has no hand in it,
// except that it waits on behalf of origins that cannot address the lock.
class alignas(kCacheLine) EpochLock {
 public:
  struct Claim {
    LockRequest request;
    std::uint32_t ticket;
  };

  // Fails while anyone waits.
  bool try_lock(LockKind kind) {
    const std::uint64_t obstacles = holders_against(kind) | kWaiters;
    std::uint64_t word = 0;
    while (!word_.compare_exchange_weak(word, word + weight_of(kind))) {
      if ((word & obstacles) != 0) return false;
    }
    return true;
  }
  // A claim cannot be given up: it is tried until it succeeds.
  Claim claim(LockRequest);
  bool try_lock(Claim);
  // True if someone may be waiting, who must then be woken.
  [[nodiscard]] bool unlock(LockKind kind) {
    const std::uint64_t rest = word_.fetch_sub(weight_of(kind)) - weight_of(kind);
    return kind == LockKind::kExclusive ? rest != 0 : rest != 0 && (rest & kSharers) == 0;
  }

  bool held(LockKind) const;
  bool awaited() const { return (word_.load() & kWaiters) != 0; }

 private:
  // One who overtakes counts as a sharer at once, which keeps out the next exclusive holder.
  static constexpr std::uint64_t kExclusive = std::uint64_t{1} << 31;
  static constexpr std::uint64_t kSharers = kExclusive - 1;
  static constexpr std::uint64_t kWaiter = kExclusive << 1;
  static constexpr std::uint64_t kWaiters = ~(kWaiter - 1);

  static std::uint64_t weight_of(LockKind kind) {
    return kind == LockKind::kExclusive ? kExclusive : 1;
  }
  static std::uint64_t holders_against(LockKind kind) {
    return kind == LockKind::kExclusive ? kExclusive | kSharers : kExclusive;
  }

  std::atomic<std::uint64_t> word_ = 0;
  std::atomic<std::uint32_t> next_ticket_ = 0;
  std::atomic<std::uint32_t> turn_ = 0;
};

// Makes accumulates atomic. Its holder waits for nothing, and keeps it for microseconds.
class UpdateLock {
 public:
  bool try_lock() { return try_take(State::kFree); }
  void unlock() { state_.store(State::kFree, std::memory_order_release); }

  // An origin that cannot finish an update passes the lock to the part's rank, which can.
  void pass_to_owner() { state_.store(State::kPassed, std::memory_order_release); }
  bool try_lock_as_owner() { return try_lock() || try_take(State::kPassed); }

  bool free() const { return state_.load(std::memory_order_relaxed) == State::kFree; }

 private:
  enum class State : std::uint32_t { kFree, kHeld, kPassed };

  bool try_take(State from) {
    return state_.compare_exchange_strong(from, State::kHeld, std::memory_order_acquire);
  }

  std::atomic<State> state_ = State::kFree;
};

}  // namespace railmpi::mpi::window
