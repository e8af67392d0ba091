// Plans what the ranks of one host do together: a pass on their board, or else messages.
#pragma once

#include "collective/node/board_steps.hpp"

namespace railmpi::collective {

// The messages by which the ranks open `lazy`.
void plan_opening(Schedule&, LazyBoard& lazy);

// Copies of a planner's arguments that last as long as the schedule.
Blocks lasting(Schedule&, const Blocks&);
template <typename Argument>
Argument lasting(Schedule& /*schedule*/, const Argument& argument) {
  return argument;
}

// The schedule's group is all of the team's ranks on this host. Both ways must have the same effect,
// since a collective that is planned while the board opens has the steps for both.
template <auto kOnBoard, typename ByMessages, typename... Arguments>
[[gnu::always_inline]] inline void on_node(Schedule& schedule, const ByMessages& by_messages,
                                           const Arguments&... arguments) {
  BoardSteps* steps = schedule.board_steps();
  LazyBoard* lazy = steps ? steps->choose_board(schedule.team(), schedule.manner()) : nullptr;
  if (lazy != nullptr && lazy->state() == LazyBoard::State::kOpen) [[likely]] {
    const int number = steps->add_stage();
    BoardPlanner planner(steps->stage(number).pass, lazy->board(), schedule.tunables(),
                         schedule.scratch(), schedule.reduction());
    (planner.*kOnBoard)(arguments...);
    schedule.use_board(Action::kPass, number);
    return;
  }
  const std::int64_t until_opening = lazy != nullptr ? steps->count_use(schedule.team()) : 1;
  if (until_opening > 0) return by_messages();
  if (until_opening == 0) plan_opening(schedule, *lazy);

  const int number = steps->add_stage();
  steps->stage(number).plan_late = [... kept = lasting(schedule, arguments)](BoardPlanner& planner) {
    (planner.*kOnBoard)(kept...);
  };
  schedule.use_board(Action::kPass, number);
  const std::size_t before = schedule.steps().size();
  by_messages();
  schedule.wait();
  steps->stage(number).alternative = schedule.steps().size() - before;
}

}  // namespace railmpi::collective
