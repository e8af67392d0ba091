// The steps of one schedule that use a board.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "collective/node/lazy_board.hpp"
#include "collective/node/pass.hpp"
#include "collective/node/planner.hpp"
#include "collective/schedule/schedule.hpp"
#include "engine/progress/waits.hpp"

namespace railmpi::collective {

class BoardSteps : public ListNode<> {
 public:
  // What the ranks of this host do together.
  struct Stage {
    Pass pass;
    // Plans the pass, if the board was not open when the schedule was planned.
    std::function<void(BoardPlanner<Pass>&)> plan_late;
    // The steps after it that do the same by messages.
    std::size_t alternative = 0;
    // For a broadcast that may be shorter than its room: the member that posts it, or else -1.
    int root = -1;
    Buffer room;
  };

  ~BoardSteps() { end_run(); }

  // For a new plan.
  void clear() {
    end_run();
    planned_ = 0;
    in_pass_ = nullptr;
    lazy_ = nullptr;
    own_.reset();
  }
  // The board for the next stage, or null if there will be none.
  [[gnu::always_inline]] LazyBoard* choose_board(const Team& team, Manner manner) {
    if (lazy_ == nullptr) {
      lazy_ = manner == Manner::kBlocking      ? &team.boards->blocking
              : manner == Manner::kNonblocking ? &team.boards->nonblocking
                                               : &make_own(team);
      asked_ = 0;
    }
    return lazy_->state() == LazyBoard::State::kRefused ? nullptr : lazy_;
  }
  // For a board that is not open: how many stages are yet to go by messages before it opens. That
  // is negative once its opening has been planned.
  std::int64_t count_use(const Team&);
  // Returns its number.
  [[gnu::always_inline]] int add_stage() {
    if (planned_ == stages_.size()) stages_.push_back(std::make_unique<Stage>());
    stages_[planned_]->alternative = 0;
    stages_[planned_]->root = -1;
    return static_cast<int>(planned_++);
  }
  Stage& stage(int number) { return *stages_[number]; }
  std::size_t stage_count() const { return planned_; }
  void commit_plan() {
    if (lazy_ != nullptr) lazy_->uses += std::exchange(asked_, 0);
  }

  void begin_run(Manner manner) {
    in_pass_ = nullptr;
    if (manner == Manner::kNonblocking && planned_ != 0) lazy_->queue.push_back(*this);
  }
  void end_run() {
    if (linked()) pass_turn_on();
  }
  LazyBoard& lazy() const { return *lazy_; }
  bool has_turn() const { return !linked() || &lazy_->queue.front() == this; }
  // It is told once, when has_turn() becomes true.
  void watch(engine::Watcher& watcher) { watcher_ = &watcher; }
  std::uint64_t position() const { return in_pass_ != nullptr ? in_pass_->position() : 0; }
  // Says whether the pass is over. `short_size` is the schedule's.
  bool advance(Stage&, const Team&, Scratch&, Folder&, const datatype::Reduction&, Manner,
               std::size_t& short_size);
  // The pass under way has no need of advance() yet.
  bool is_held_up() const { return in_pass_ != nullptr && !lazy_->board().is_worth_another_try(); }

  // For a blocking run that is held up here.
  void wait(const Team&) const;

 private:
  LazyBoard& make_own(const Team&);
  void pass_turn_on();

  LazyBoard* lazy_ = nullptr;
  std::unique_ptr<LazyBoard> own_;
  std::uint64_t asked_ = 0;
  // Those past `planned_` are kept for their memory.
  std::vector<std::unique_ptr<Stage>> stages_;
  std::size_t planned_ = 0;
  const Pass* in_pass_ = nullptr;
  // The pass under way is a broadcast whose length is not known yet.
  bool awaits_length_ = false;
  engine::Watcher* watcher_ = nullptr;
};

}  // namespace railmpi::collective
