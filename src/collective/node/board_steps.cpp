#include "collective/node/board_steps.hpp"

#include "collective/node/transfers.hpp"
#include "collective/node/waiting.hpp"

namespace railmpi::collective {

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
  if (engine::Watcher* next = std::exchange(lazy_->queue.front().watcher_, nullptr))
    next->on_done();
}

bool BoardSteps::advance(Stage& stage, const Team& team, Scratch& scratch, Folder& folder,
                         const datatype::Reduction& reduction, Manner manner,
                         std::size_t& short_size) {
  Board& board = lazy_->board();
  if (std::exchange(in_pass_, &stage.pass) == nullptr) {
    if (stage.alternative != 0 && stage.plan_late) [[unlikely]] {
      BoardPlanner planner(stage.pass, board, *team.tunables, scratch, reduction);
      std::exchange(stage.plan_late, nullptr)(planner);
    }
    stage.pass.start(board, folder);
    awaits_length_ = stage.root >= 0;
  }
  if (awaits_length_) {
    const bool posts = stage.root == board.own();
    if (!posts && !board.has_posted(stage.root, 0, stage.room.size)) return false;
    awaits_length_ = false;
    const std::size_t total = posts ? short_size : board.total_posted(stage.root, 0);
    if (total < stage.room.size) [[unlikely]] {
      short_size = total;
      BoardPlanner(stage.pass, board, *team.tunables, scratch, reduction)
          .broadcast(first_bytes(stage.room, total), stage.root);
      stage.pass.take_new_plan(board);
    }
  }
  if (!stage.pass.advance(board)) return false;
  in_pass_ = nullptr;
  count_pass(team, *lazy_, stage.pass.posted(), manner);
  return true;
}

void BoardSteps::wait(const Team& team) const {
  if (in_pass_ == nullptr)
    return team.engine->wait_until(
        [&] { return lazy_->can_join() || failure_of(team) != nullptr; });
  const Board& board = lazy_->board();
  if (!spin_briefly(board, [&] { return board.is_worth_another_try(); })) wait_for(team, board);
}

}  // namespace railmpi::collective
