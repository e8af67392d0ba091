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
  run_until_blocked();
}

// Any member may hold it up, through others that pass its data on in whatever call they are.
engine::Want CollectiveActivity::want() const {
  if (!running_ || linked()) return {};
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
  run_until_blocked();
  return true;
}

void CollectiveActivity::run_until_blocked() {
  while (running_ && schedule_->advance()) {
    running_ = !schedule_->failed() && wants_another_run();
    if (running_) schedule_->start();
  }
  if (running_) schedule_->awaited().watch(*this);
}

}  // namespace railmpi::mpi
