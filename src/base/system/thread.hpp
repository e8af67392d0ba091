#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <utility>

#include "base/non_copyable.hpp"

namespace railmpi {

// A thread that is started meanwhile, as by a library, inherits this.
class BlockedSignals : NonCopyable {
 public:
  BlockedSignals();
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

// Lets the calling thread run as soon as it wakes, though another computes on its CPU. It gets no
// larger share. Linux ignores this before 6.12.
void ask_for_short_slices();

// A thread with every signal blocked, so that the program's handlers run only on threads of its
// own. Its stack does not follow `ulimit -s`, which may be all the address space that there is.
class BackgroundThread {
 public:
  BackgroundThread() = default;
  // `name` has at most 15 characters. Throws std::system_error.
  BackgroundThread(const char* name, std::function<void()> body);
  BackgroundThread(BackgroundThread&& other) noexcept : id_(std::exchange(other.id_, {})) {}
  BackgroundThread& operator=(BackgroundThread other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  // One that was not joined runs on.
  ~BackgroundThread();

  // Whether the caller runs on one.
  static bool is_current();

  bool joinable() const { return id_.has_value(); }
  void join();
  // Gives up after `patience`.
  void join_within(std::chrono::seconds patience);

 private:
  std::optional<pthread_t> id_;
};

}  // namespace railmpi
