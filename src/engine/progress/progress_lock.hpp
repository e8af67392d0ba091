#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "base/handles.hpp"
#include "base/system/system_loop.hpp"

namespace railmpi::engine {

// Guards the engine and all of the MPI layer. A thread holds it for a whole call, except while it
// sleeps, runs a function of the program's or waits for a disk. It nests, since a signal handler
// may call MPI.
//
// It is a mutex with a bias. A thread that takes it many times running becomes its owner, and from
// then on takes it with plain loads and stores. Any other thread takes the mutex, revokes the bias
// with a membarrier, and waits until the owner is outside. There can be a new owner only once the
// old one has come back and seen that.
class ProgressLock : NonCopyable {
 public:
  // Gives up the lock for as long as this lives, if the calling thread holds it.
  class Release : NonCopyable {
   public:
    explicit Release(ProgressLock& lock);
    ~Release();

   private:
    ProgressLock* lock_ = nullptr;
    const char* call_ = nullptr;
    std::size_t nesting_ = 0;
  };

  explicit ProgressLock(bool may_bias = true) : may_bias_(may_bias) {}

  [[gnu::always_inline]] void lock() {
    if (idle_owner_.load(std::memory_order_relaxed) == this_thread()) [[likely]] {
      idle_owner_.store(nullptr, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!revoked_.load(std::memory_order_acquire)) [[likely]] {
        return;
      }
      idle_owner_.store(this_thread(), std::memory_order_release);
    }
    lock_slowly();
  }
  [[gnu::always_inline]] void unlock() {
    if (slow_holds_ != 0) [[unlikely]] {
      return unlock_slowly();
    }
    idle_owner_.store(this_thread(), std::memory_order_release);
  }

  // For a call that ends the process. It goes on without the lock after a second, since a signal
  // handler may have interrupted its own thread just as that took the mutex.
  void lock_before_ending();

  // For the service thread: runs `work` under the lock if that is free within `patience`, and
  // leaves the bias as it was. It gives way to a sleeper, which serves the event loop itself.
  bool try_run(Duration patience, const std::function<void()>& work);

  // The rest is for the holder.

  // A thread that polls would take a plain mutex back before a waiter had woken, so it calls this
  // between polls.
  void let_others_in() {
    if (waiters_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      step_aside();
    }
  }
  // Waits without the lock for the loop's events, which it does not handle, or for wake_sleepers().
  // `alarm` is an eventfd. True if the loop has events.
  bool sleep(const SystemLoop& loop, const Fd& alarm, Duration patience);
  // What they wait for may have happened. Unlocking does this too.
  void wake_sleepers();

  // The function that the holder is in, or else the last that was called.
  const char* call = "";

 private:
  class Interruption;

  // Tells threads apart, with no call.
  [[gnu::always_inline]] static const void* this_thread() { return __builtin_thread_pointer(); }

  bool holds_mutex() const { return holder_.load(std::memory_order_relaxed) == this_thread(); }
  bool is_held_by_this_thread() const;
  bool owner_is_inside() const;
  void lock_slowly();
  void unlock_slowly();
  bool revoke_bias();
  void consider_bias();
  void note_admission();
  void await_admission(std::uint32_t admitted);
  void step_aside();
  // These two give up all of this thread's holds, and take them again.
  std::size_t suspend();
  void resume(const char* interrupted, std::size_t nesting);

  // The owner while it is outside, and else null. Only the owner writes it.
  std::atomic<const void*> idle_owner_ = nullptr;
  std::atomic<bool> revoked_ = false;
  // One for the mutex, if the holder came by it, and one for each nested hold.
  std::size_t slow_holds_ = 0;
  std::atomic<int> waiters_ = 0;

  // A thread stays the owner until it has seen the revocation, since it may write `idle_owner_`
  // until then.
  std::atomic<const void*> owner_ = nullptr;
  std::mutex mutex_;
  std::atomic<const void*> holder_ = nullptr;
  // Counts the waiters that have had the lock, and the unlockings since the last of them did.
  std::atomic<std::uint32_t> admitted_ = 0;
  int overtakings_ = 0;

  bool may_bias_;
  const void* last_holder_ = nullptr;
  int run_ = 0;
  int revocations_ = 0;

  // One sleeper watches the loop and the alarm, and the others wait for `woken_`.
  std::atomic<int> sleepers_ = 0;
  const void* watcher_ = nullptr;
  const Fd* alarm_ = nullptr;
  bool alarm_rung_ = false;
  std::condition_variable_any woken_;
};

}  // namespace railmpi::engine
