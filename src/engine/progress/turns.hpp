#pragma once

#include <atomic>
#include <condition_variable>

#include "base/handles.hpp"
#include "base/system/system_loop.hpp"
#include "engine/progress/turn_lock.hpp"

namespace railmpi::engine {

// Lets the threads of a program into the library one at a time. A thread that waits gives up its
// turn between polls, and while it sleeps.
class Turns : NonCopyable {
  struct Turn {
    int depth = 0;
    const char* call = "";
  };

 public:
  // Gives up the calling thread's turn, if it has one, for as long as this lives.
  class Pause : NonCopyable {
   public:
    Pause() = default;
    explicit Pause(Turns& turns);
    ~Pause() {
      if (turns_ != nullptr) end();
    }

   private:
    void end();

    // Null if the thread had no turn.
    Turns* turns_ = nullptr;
    Turn interrupted_;
  };

  // Turns nest, since callbacks call the library.
  [[gnu::always_inline]] void take(const char* call) {
    if (holder_.load(std::memory_order_relaxed) != this_thread()) [[likely]] {
      mutex_.lock();
      holder_.store(this_thread(), std::memory_order_relaxed);
    }
    ++turn_.depth;
    turn_.call = call;
  }
  [[gnu::always_inline]] void give_back() {
    rouse_sleepers();
    if (--turn_.depth != 0) return;
    holder_.store(nullptr, std::memory_order_relaxed);
    mutex_.unlock_fairly();
  }

  // The rest is for the thread whose turn it is.

  // The function that it is in.
  const char*& call() { return turn_.call; }
  void let_others_in() {
    if (mutex_.has_queue()) step_aside();
  }
  // What sleepers wait for may have happened.
  void rouse_sleepers() {
    if (sleepers_ != 0) [[unlikely]] {
      rouse();
    }
  }
  // One sleeper watches the loop, and the others wait for it. True if the loop has events.
  bool sleep(const SystemLoop& loop, Duration patience);

 private:
  void step_aside();
  void rouse();
  // These two keep the books of a turn that is interrupted; the mutex is the caller's business.
  Turn suspend();
  void resume(Turn turn);

  TurnLock mutex_;
  std::atomic<const void*> holder_ = nullptr;
  Turn turn_;

  std::condition_variable_any roused_;
  // The watcher included.
  int sleepers_ = 0;
  Fd alarm_;
  bool watched_ = false;
  bool alarm_rung_ = false;
};

}  // namespace railmpi::engine
