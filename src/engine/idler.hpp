#pragma once

#include <cstdint>

#include "base/event_loop.hpp"
#include "bootstrap/bootstrap.hpp"

namespace railmpi::engine {

// What a rank does between polls that find nothing: spin, then yield, then sleep.
class Idler {
 public:
  // A run of idle polls.
  struct Spell {
    std::uint32_t polls = 0;
    Instant sleep_from;
  };

  Idler(EventLoop& loop, const bootstrap::Job& job);

  // The host's ranks outnumber the processors that they may use.
  bool crowded() const { return crowded_; }

  [[gnu::always_inline]] bool should_sleep(Spell& spell) {
    return ++spell.polls > spin_polls_ && !yield(spell);
  }

  void give_way() {
    if (crowded_) loop_.yield();
  }

 private:
  // False once the time for yielding is over.
  bool yield(Spell& spell);

  EventLoop& loop_;
  bool crowded_;
  std::uint32_t spin_polls_;
  Duration yield_time_;
};

}  // namespace railmpi::engine
