#pragma once

#include <utility>

#include "base/event_loop.hpp"

namespace railmpi::transport::verbs {

// Tells how long one of a connection's counters has stood still, to whoever looks now and then. So
// the short path reads no clock.
class Standstill {
 public:
  Duration look(std::uint32_t counter, Instant now) {
    if (std::exchange(seen_, counter) != counter || !since_) since_ = now;
    return now - *since_;
  }
  void restart() { since_.reset(); }

 private:
  std::uint32_t seen_ = 0;
  std::optional<Instant> since_;
};

// What the provider has seen of a reliable connection's use.
struct Use {
  Standstill of_traffic;
  Standstill of_completions;
  // Since when a completion is sure to be on its way.
  std::optional<Instant> asked_at;
  // The engine wants to hear when it falls silent, and has been told that it has.
  bool is_watched = false;
  bool is_silent = false;
  // Its peer was once asked to give it up, and said neither yes nor no.
  bool was_unanswered = false;
};

}  // namespace railmpi::transport::verbs
