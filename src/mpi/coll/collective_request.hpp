// A collective that goes on after its call: nonblocking, or persistent.
#pragma once

#include <memory>
#include <vector>

#include "base/system/floating_point.hpp"
#include "collective/schedule/schedule.hpp"
#include "engine/progress/task.hpp"
#include "mpi/core/held_handle.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {

// It is a task only from the end of the transfer that held it up until its next steps are taken, so
// those that wait for one cost a poll nothing. It is neither a task nor a watcher while it takes
// them, so no other thread touches it while a reduction's function runs. Without such a function,
// the service thread may take the steps.
//
// Its request keeps the communicator alive. An operation needs no keeping, since the schedule has
// a copy.
class CollectiveActivity : public Activity, private engine::Task, private engine::Watcher {
 public:
  template <typename Plan>
  CollectiveActivity(collective::Team& team, Plan&& plan, bool persistent)
      : CollectiveActivity(persistent) {
    using enum collective::Manner;
    schedule_->plan(team, plan, persistent ? kPersistent : kNonblocking, collective::Boards::kUsed);
  }

  // For the types that the schedule's steps name.
  void keep(std::vector<TypePtr> types) { types_ = std::move(types); }
  void keep(HeldHandle operand_type) { operand_type_ = std::move(operand_type); }

  void start() final;
  bool done() final { return !running_; }
  engine::Want want() const final;
  void conclude(bool watches) override;
  Status status() const final { return {}; }
  void cancel() final;

 protected:
  explicit CollectiveActivity(bool persistent);

  collective::Schedule& schedule() { return *schedule_; }
  // Called at the end of each run of the schedule, perhaps on the service thread.
  virtual bool wants_another_run() { return false; }

 private:
  void on_done() final;
  bool advance() final;
  // Says whether it got any further.
  bool run_until_blocked();

  std::unique_ptr<collective::Schedule> schedule_;
  std::vector<TypePtr> types_;
  HeldHandle operand_type_;
  // That of the thread that started it.
  FloatingPointMode mode_;
  bool persistent_;
  bool running_ = false;
  // What it waits for is no transfer, so it stays a task.
  bool polls_ = false;
};

}  // namespace railmpi::mpi
