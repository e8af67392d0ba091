#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "base/handles.hpp"
#include "base/system_loop.hpp"

namespace railmpi::engine {

// Lets the threads of a program into the library one at a time. A thread that waits gives up its
// turn between polls, and while it sleeps.
class Turns : Pinned {
 public:
  // Gives up the calling thread's turn, if it has one, for as long as this lives.
  class Pause : Pinned {
   public:
    explicit Pause(Turns& turns);
    ~Pause();

   private:
    Turns& turns_;
    int depth_ = 0;
  };

  // Turns nest, since callbacks call the library.
  void take();
  void give_back();

  // The rest is for the thread whose turn it is.

  void let_others_in() {
    if (mutex_.has_queue()) step_aside();
  }
  // What sleepers wait for may have happened.
  void rouse_sleepers();
  // One sleeper watches the loop, and the others wait for it. True if the loop has events.
  bool sleep(const SystemLoop& loop, Duration patience);

 private:
  // A thread that polls would take a plain mutex back, time after time, before a waiter had woken.
  // This one knows of its waiters, and lets only so many others overtake them.
  class Mutex {
   public:
    void lock();
    void unlock() { mutex_.unlock(); }
    // These unlock it too. The first hands it over if the waiters have waited long enough, and the
    // second returns when one of them has had it.
    void unlock_fairly();
    void hand_over();
    bool has_queue() const { return queued_.load(std::memory_order_relaxed) != 0; }

   private:
    std::mutex mutex_;
    std::atomic<int> queued_ = 0;
    std::atomic<std::uint32_t> admitted_ = 0;
    int overtakings_ = 0;
  };

  void step_aside();
  // These two keep the books of a turn that is interrupted; the mutex is the caller's business.
  int suspend();
  void resume(int depth);

  Mutex mutex_;
  std::atomic<std::thread::id> holder_;
  int depth_ = 0;

  std::condition_variable_any roused_;
  int dozing_ = 0;
  Fd alarm_;
  bool watched_ = false;
  bool alarm_rung_ = false;
};

}  // namespace railmpi::engine
