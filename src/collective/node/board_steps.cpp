#include "collective/node/board_steps.hpp"

#include "engine/engine.hpp"

namespace railmpi::collective {
namespace {

// A rank that is always the last to come never waits, and would otherwise never poll.
constexpr std::uint64_t kPassesPerPoll = 32;

}  // namespace

LazyBoard& BoardSteps::make_own(const Team& team) {
  own_ = std::make_unique<LazyBoard>(team.boards->blocking.commons(), Manner::kPersistent);
  return *own_;
}

// To make a collective persistent is to say that it will be repeated.
std::int64_t BoardSteps::count_use(const Team& team) {
  const std::int64_t after = own_ ? 0 : team.tunables->board_after;
  return after - static_cast<std::int64_t>(lazy_->uses + asked_++);
}

void BoardSteps::pass_turn_on() {
  watcher_ = nullptr;
  unlink();
  if (lazy_->queue.empty()) return;
  if (engine::Watcher* next = std::exchange(lazy_->queue.front().watcher_, nullptr)) next->on_done();
}

bool BoardSteps::advance(Stage& stage, const Team& team, Scratch& scratch,
                         const datatype::Reduction& reduction) {
  Board& board = lazy_->board();
  if (std::exchange(in_pass_, &stage.pass) == nullptr) {
    if (stage.alternative != 0 && stage.plan_late) [[unlikely]] {
      BoardPlanner planner(stage.pass, board, *team.tunables, scratch, reduction);
      std::exchange(stage.plan_late, nullptr)(planner);
    }
    stage.pass.start(board);
  }
  if (!stage.pass.advance(board)) return false;
  in_pass_ = nullptr;
  // The report adds up a host's ranks, so any other member will do.
  const int other = rank_of_member(team, board.own() == 0 ? 1 : 0);
  team.engine->count_sent((*team.local)[other], stage.pass.sent().bytes, stage.pass.sent().streams);
  if (!linked() && !own_ && board.pass() % kPassesPerPoll == 0) team.engine->progress();
  return true;
}

engine::Want BoardSteps::want(const Team& team) const {
  using Kind = engine::Want::Kind;
  if (in_pass_ == nullptr) return {};
  const Board::Obstacle obstacle = lazy_->board().obstacle();
  const int rank = rank_of_member(team, obstacle.member);
  return {.kind = obstacle.wants_room ? Kind::kSend : Kind::kReceive,
          .envelope = {team.context, obstacle.wants_room ? team.rank : rank, 0},
          .peer = (*team.local)[rank],
          .moving = is_worth_another_try()};
}

}  // namespace railmpi::collective
