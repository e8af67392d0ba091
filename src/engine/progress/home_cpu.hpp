#pragma once

#include "base/event_loop.hpp"
#include "bootstrap/bootstrap.hpp"

namespace railmpi::engine {

// Of all this process's threads.
Duration cpu_time_used();

// Spreads the ranks of a crowded host evenly over its CPUs. The kernel leaves ranks that yield
// piled on the CPU where they woke, and a collective then lasts as long as the longest queue.
//
// A rank only moves itself, and is not bound. One that computes between its turns stays where the
// kernel puts it, since the load may be uneven.
class HomeCpu {
 public:
  explicit HomeCpu(const bootstrap::Job& job, Duration (*cpu_time)() = cpu_time_used);

  // Called every few turns, with their number so far.
  void after_turns(std::uint32_t turns, Instant now);

 private:
  struct Usage {
    std::uint32_t turns;
    Duration cpu_time;
  };

  void move_home();

  Duration (*cpu_time_)();
  std::size_t cpus_;
  // Among them, and as the kernel numbers it once that is known.
  std::size_t place_ = 0;
  int cpu_ = -1;
  // When the rank was found away from home.
  std::optional<Usage> since_;
  Instant next_look_;
  Duration pause_{};
};

}  // namespace railmpi::engine
