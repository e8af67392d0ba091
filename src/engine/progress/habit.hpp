#pragma once

#include <cstdint>

#include "base/event_loop.hpp"
#include "config/tunables.hpp"

namespace railmpi::engine {

// Learns whether the program computes between starting an operation and waiting for it. To hand an
// operation over to the service thread takes a system call and a wake-up, which a program that
// waits at once must not pay.
//
// It times a sample of the operations. One that the program left for long, and then still had to
// wait for, earns credit. Each hand-over spends some, and a needless one much more.
class Habit {
 public:
  // Without a spare CPU, the service thread takes its time from the program.
  Habit(EventLoop& loop, const Tunables& tunables, bool has_spare_cpu)
      : loop_(loop),
        long_absence_(has_spare_cpu ? tunables.overlap_absence : tunables.overlap_busy_absence),
        long_wait_(tunables.overlap_absence) {}

  // Whether to time the operation that the program has just started.
  bool takes_interest() { return !is_timing() && (credit_ > 0 || ++untimed_ % kOneIn == 0); }
  bool is_timing() const { return calls_left_ != 0; }

  // This and leave() say whether to hand over.
  bool start_timing();
  // The program makes a call that polls, and leaves it.
  void enter();
  bool leave(bool has_work);
  void stop_timing() { calls_left_ = 0; }

 private:
  // A prime, so as to meet every operation of a program's cycle.
  static constexpr std::uint32_t kOneIn = 7;
  static constexpr int kFullCredit = 128;
  static constexpr int kCostOfMistake = 16;
  // An operation may stay under way for the whole run.
  static constexpr int kMostCalls = 32;

  bool hand_over();

  EventLoop& loop_;
  Duration long_absence_;
  Duration long_wait_;
  // The first operation has the benefit of the doubt.
  int credit_ = kCostOfMistake;
  std::uint32_t untimed_ = 0;

  int calls_left_ = 0;
  // When the program last entered or left.
  Instant since_;
  bool is_handed_over_ = false;
  bool was_long_away_ = false;
  // In calls, after a long absence.
  Duration waited_{};
};

}  // namespace railmpi::engine
