#pragma once

#include <ucontext.h>

#include <functional>

#include "base/handles.hpp"
#include "base/pinned.hpp"

namespace railmpi::sim {

// A function with a stack of its own, which runs only between resume() and its next suspend().
class Fiber : Pinned {
 public:
  // `body` must not throw, nor suspend within a catch block.
  explicit Fiber(std::function<void()> body);
  ~Fiber();

  void resume();
  void suspend();
  bool finished() const { return finished_; }

 private:
  static void enter();

  std::function<void()> body_;
  Mapping stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  // For AddressSanitizer.
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_size_ = 0;
  bool finished_ = false;
};

}  // namespace railmpi::sim
