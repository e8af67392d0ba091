#include "collective/node/waiting.hpp"

namespace railmpi::collective {

engine::Want want_of(const Team& team, const Board& board) {
  using Kind = engine::Want::Kind;
  const Board::Obstacle obstacle = board.obstacle();
  const int rank = rank_of_member(team, obstacle.member);
  return {.kind = obstacle.wants_room ? Kind::kSend : Kind::kReceive,
          .envelope = {team.context, obstacle.wants_room ? team.rank : rank, 0},
          .peer = (*team.local)[rank],
          .moving = board.is_worth_another_try()};
}

void wait_for(const Team& team, const Board& board) {
  team.engine->wait_until(
      [&] { return board.is_worth_another_try() || failure_of(team) != nullptr; },
      [&](engine::Wants& wants) { wants.push_back(want_of(team, board)); });
}

}  // namespace railmpi::collective
