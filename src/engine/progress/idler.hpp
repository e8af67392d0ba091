#pragma once

#include <cstdint>
#include <optional>

#include "base/event_loop.hpp"
#include "bootstrap/bootstrap.hpp"

namespace railmpi::engine {

// What a rank does between polls that find nothing: spin, then yield, then sleep.
class Idler {
 public:
  // A run of idle polls.
  struct Spell {
    // Polls since the last look at the clock.
    std::uint32_t blind_polls = 0;
    bool drowsy = false;
    std::optional<Instant> start;
    Instant last_look;
  };

  Idler(EventLoop& loop, const bootstrap::Job& job, const Tunables& tunables = kDefaultTunables);

  // The host's ranks outnumber the processors that they may use.
  bool crowded() const { return crowded_; }
  // There is a second processor for each rank.
  bool has_spare_cpu() const { return has_spare_cpu_; }

  [[gnu::always_inline]] bool should_sleep(Spell& spell) {
    return ++spell.blind_polls >= polls_per_look_ && !stay_awake(spell);
  }

  void give_way() {
    if (crowded_) loop_.yield();
  }

 private:
  bool stay_awake(Spell& spell);
  void note_gap(Instant now);

  EventLoop& loop_;
  bool crowded_;
  bool has_spare_cpu_;
  std::uint32_t polls_per_look_;
  Duration spinning_time_;
  Duration waking_time_;
  Instant last_gap_;
  Instant rival_until_;
};

}  // namespace railmpi::engine
