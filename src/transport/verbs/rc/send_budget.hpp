#pragma once

#include <cstdint>

#include "base/assert.hpp"

namespace railmpi::transport::verbs {

// Keeps a completion queue of fixed size from overrunning, however many connections share it. Every
// request counts until it is known to be done, since even an unsignalled one completes if it fails.
class SendBudget {
 public:
  explicit SendBudget(std::uint32_t total) : left_(total), half_(total / 2) {}

  bool exhausted() const { return left_ == 0; }
  // Requests must now be signalled. An idle connection never returns what its last unsignalled
  // requests took, so those are confined to one half, and the other always comes back.
  bool scarce() const { return left_ <= half_; }

  void take() {
    RAILMPI_ASSERT(!exhausted());
    --left_;
  }
  void give_back(std::uint32_t count) {
    left_ += count;
    RAILMPI_ASSERT(left_ / 2 <= half_);
  }

 private:
  std::uint32_t left_;
  std::uint32_t half_;
};

}  // namespace railmpi::transport::verbs
