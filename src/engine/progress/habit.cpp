#include "engine/progress/habit.hpp"

#include <algorithm>
#include <utility>

namespace railmpi::engine {

bool Habit::start_timing() {
  calls_left_ = kMostCalls;
  was_long_away_ = false;
  waited_ = {};
  since_ = loop_.now();
  return hand_over();
}

void Habit::enter() {
  if (!is_timing()) return;
  const Instant now = loop_.now();
  const bool is_late = now - std::exchange(since_, now) >= long_absence_;
  if (std::exchange(is_handed_over_, false) && !is_late)
    credit_ = std::max(credit_ - kCostOfMistake, 0);
  was_long_away_ |= is_late;
}

bool Habit::leave(bool has_work) {
  if (!is_timing()) return false;
  calls_left_ = has_work ? calls_left_ - 1 : 0;
  if (!is_timing() && !was_long_away_) return false;
  const Instant now = loop_.now();
  const Duration spent = now - std::exchange(since_, now);
  if (was_long_away_) waited_ += spent;
  if (was_long_away_ && waited_ >= long_wait_) {
    credit_ = kFullCredit;
    was_long_away_ = false;
    waited_ = {};
  }
  return is_timing() && hand_over();
}

bool Habit::hand_over() {
  is_handed_over_ = credit_ > 0;
  // Only an operation without help can show that help is still worth having.
  if (is_handed_over_ && --credit_ == 0) untimed_ = kOneIn - 1;
  return is_handed_over_;
}

}  // namespace railmpi::engine
