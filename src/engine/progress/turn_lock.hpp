#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/non_copyable.hpp"

namespace railmpi::engine {

// Tells threads apart, with no call.
inline const void* this_thread() { return __builtin_thread_pointer(); }

// The lock behind Turns.
//
// A thread that polls would take a plain mutex back, time after time, before a waiter had woken.
// This one knows of its waiters, and lets only so many others overtake them.
//
// Many programs ask for MPI_THREAD_MULTIPLE and then call from one thread. The first thread to take
// the lock many times running becomes its favourite, and takes it with plain stores. The next other
// thread to come ends that for good, with a membarrier.
class TurnLock : NonCopyable {
 public:
  [[gnu::always_inline]] void lock() {
    if (favourite_.load(std::memory_order_relaxed) == this_thread()) {
      favourite_inside_.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (favourite_.load(std::memory_order_acquire) != nullptr) [[likely]] {
        return;
      }
      favourite_inside_.store(false, std::memory_order_release);
    }
    lock_mutex();
  }
  void unlock();
  // These unlock it too. The first hands it over if the waiters have waited long enough, and the
  // second returns when one of them has had it.
  [[gnu::always_inline]] void unlock_fairly() {
    if (holds_mutex_) return unlock_mutex_fairly();
    favourite_inside_.store(false, std::memory_order_release);
  }
  void hand_over();
  bool has_queue() const { return queued_.load(std::memory_order_relaxed) != 0; }

 private:
  void lock_mutex();
  void unlock_mutex_fairly();
  void review_favour();

  std::atomic<const void*> favourite_ = nullptr;
  std::atomic<bool> favourite_inside_ = false;
  // Whether the holder came by the mutex.
  bool holds_mutex_ = false;
  std::atomic<int> queued_ = 0;
  std::atomic<std::uint32_t> admitted_ = 0;

  std::mutex mutex_;
  int overtakings_ = 0;
  const void* last_holder_ = nullptr;
  int run_ = 0;
  bool has_had_favourite_ = false;
};

}  // namespace railmpi::engine
