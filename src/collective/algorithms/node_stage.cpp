#include "collective/algorithms/node_stage.hpp"

#include "collective/algorithms/planning.hpp"

namespace railmpi::collective {

void plan_opening(Schedule& schedule, LazyBoard& lazy) {
  lazy.begin_to_find_place(schedule.team(), schedule.size());
  schedule.use_board(Action::kSkipToSettled);
  if (schedule.rank() == 0) schedule.use_board(Action::kJoin);
  broadcast_binomial(schedule, Buffer::of(room_of(lazy.invitation)), 0);
  if (schedule.rank() != 0) schedule.use_board(Action::kJoin);
  barrier_by_dissemination(schedule);
  schedule.use_board(Action::kSettle);
}

// The program may change its arrays of counts, or a binding free them, once the call has returned.
Blocks lasting(Schedule& schedule, const Blocks& blocks) {
  if (blocks.array_length() == 0) return blocks;
  const std::span list = schedule.scratch().take_array<Buffer>(blocks.array_length());
  for (int rank = 0; rank < std::ssize(list); ++rank) list[rank] = blocks[rank];
  return Blocks(list);
}

}  // namespace railmpi::collective
