#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "base/event_loop.hpp"

namespace railmpi::engine {

// Measures how fast one direction of a link works off the bytes that it is given.
class Gauge {
 public:
  std::size_t backlog() const { return backlog_; }
  // In bytes a second. Zero until it has been measured.
  double speed() const { return seconds_ > 0 ? bytes_ / seconds_ : 0; }

  // How much of the backlog is likely to be left. Work that is overdue counts again.
  double left_at(Instant now) const {
    const auto all = static_cast<double>(backlog_);
    const double done = speed() * std::chrono::duration<double>(now - busy_since_).count();
    return std::min(all, std::abs(all - done));
  }

  void add(std::size_t bytes, EventLoop& clock) {
    if (backlog_ == 0) busy_since_ = clock.now();
    backlog_ += bytes;
  }

  void on_done(std::size_t bytes, Instant now) {
    backlog_ -= bytes;
    const auto amount = static_cast<double>(bytes);
    double seconds = std::chrono::duration<double>(now - busy_since_).count();
    busy_since_ = now;
    // A rank that was away computing sees the end late, which says nothing of the link.
    if (speed() > 0) seconds = std::min(seconds, kWorstSurprise * amount / speed());
    bytes_ = bytes_ * kMemory + amount;
    seconds_ = seconds_ * kMemory + seconds;
  }

 private:
  static constexpr double kMemory = 0.8;
  static constexpr double kWorstSurprise = 8;

  std::size_t backlog_ = 0;
  Instant busy_since_;
  // Sums in which older samples count for less.
  double bytes_ = 0;
  double seconds_ = 0;
};

}  // namespace railmpi::engine
