#include "mpi/coll/collective_request.hpp"

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {

// A persistent schedule would hold the pool's memory for ever.
CollectiveActivity::CollectiveActivity(bool persistent)
    : Task(Presence::kAfterPoll),
      schedule_(persistent ? std::make_unique<collective::Schedule>() : runtime().schedules.take()),
      persistent_(persistent) {}

void CollectiveActivity::start() {
  running_ = true;
  schedule_->start();
  const bool calls_program = schedule_->calls_program();
  set_presence(calls_program ? Presence::kAfterPoll : Presence::kAfterAnyPoll);
  run_until_blocked();
  if (!running_ || calls_program) return;
  mode_ = FloatingPointMode::of_this_thread();
  schedule_->team().engine->begin_operation();
}

// Any member may hold it up, through others that pass its data on in whatever call they are.
engine::Want CollectiveActivity::want() const {
  if (!running_ || (linked() && !polls_)) return {};
  return {engine::Want::Kind::kMembers,
          {schedule_->team().context, engine::kAnySource, engine::kAnyTag}};
}

void CollectiveActivity::conclude(bool watches) {
  schedule_->check();
  if (!persistent_ && !watches) runtime().schedules.give_back(std::move(schedule_));
}

void CollectiveActivity::cancel() {
  fail(ErrorClass::kRequest, "a collective cannot be cancelled");
}

void CollectiveActivity::on_done() { schedule_->team().engine->attach(*this); }

bool CollectiveActivity::advance() {
  engine::Engine& engine = *schedule_->team().engine;
  if (schedule_->is_held_up_on_board()) {
    engine.attach(*this);
    return false;
  }
  if (schedule_->calls_program()) return run_until_blocked();
  const FloatingPointMode::Scope same_bits(mode_, !engine.is_on_service_thread());
  const bool has_moved = run_until_blocked();
  if (!running_) engine.end_operation();
  return has_moved;
}

bool CollectiveActivity::run_until_blocked() {
  const std::uint64_t position = schedule_->position();
  bool has_moved = !polls_;
  while (running_ && schedule_->advance()) {
    has_moved = true;
    running_ = !schedule_->failed() && wants_another_run();
    if (running_) schedule_->start();
  }
  polls_ = running_ && !schedule_->watch(*this);
  if (polls_) schedule_->team().engine->attach(*this);
  return has_moved || schedule_->position() != position;
}

}  // namespace railmpi::mpi
