#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/handles.hpp"
#include "base/system_loop.hpp"

namespace railmpi::engine {

// Lets the threads of a program into the library one at a time. A thread that waits gives up its
// turn between polls, and while it sleeps.
class Turns : Pinned {
 public:
  Turns();

  // Turns nest, since callbacks call the library.
  void take();
  void give_back();

  // The rest is for the thread whose turn it is.

  void let_others_in() {
    if (queued_.load(std::memory_order_relaxed) != 0) step_aside();
  }
  // What sleepers wait for may have happened.
  void rouse_sleepers();
  // One sleeper watches the loop, and the others wait for it. True if the loop has events.
  bool sleep(const SystemLoop& loop, Duration patience);

 private:
  void lock();
  void step_aside();
  template <typename Wait>
  void without_turn(Wait&& wait);

  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  std::atomic<std::thread::id> holder_;
  int depth_ = 0;

  std::condition_variable roused_;
  Fd alarm_;
  bool watched_ = false;
  bool alarm_rung_ = false;
};

}  // namespace railmpi::engine
