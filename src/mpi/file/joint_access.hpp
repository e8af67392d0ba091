// Collective reads and writes. One form, which never waits, serves the blocking, nonblocking and
// split calls.
#pragma once

#include <deque>
#include <memory>

#include "engine/task.hpp"
#include "mpi/file/two_phase.hpp"

namespace railmpi::mpi::file {

class File;

// The ranks compare their ranges, move the data alone or in two phases, and agree on the outcome.
class JointAccess : Pinned {
 public:
  // The transfer may be null if this rank has failed already. Then no rank moves anything.
  JointAccess(File&, std::unique_ptr<Transfer>, Outcome);

  // Says whether it got any further.
  bool advance();
  bool done() const { return next_ == nullptr; }
  // These two are for one that is done. It counts nothing if any rank failed.
  const Outcome& outcome() const { return outcome_; }
  Status status() const { return outcome_.failed() ? Status() : status_; }

 private:
  using Stage = void (JointAccess::*)();

  struct Summary {
    Run range;
    Offset file_size = 0;
    bool has_holes = false;
    bool ascends = true;
    bool failed = false;
  };

  // The stages, in order.
  void compare();
  void choose();
  void after_exchange();
  void poll();
  void after_poll();
  void after_cause();

  template <typename Plan>
  void run_then(Stage, Plan&&);
  void summarise();
  std::optional<Run> interleaved_range();
  void exchange();

  File& file_;
  std::unique_ptr<Transfer> transfer_;
  Outcome outcome_;
  Status status_;
  Stage next_ = &JointAccess::compare;
  bool communicating_ = false;
  Schedule schedule_;
  Summary own_;
  std::vector<Summary> summaries_;
  std::optional<TwoPhase> two_phase_;
};

// Runs a file's collective accesses one after another, so that every rank plans its schedules in
// the same order. The service thread leaves them alone, since a disk may keep it for long.
class JointQueue final : engine::Task {
 public:
  JointQueue() : Task(Presence::kInCalls) {}

  void add(std::shared_ptr<JointAccess>);
  // Every other collective call on the file does this first.
  void drain();

 private:
  bool advance() override;

  std::deque<std::shared_ptr<JointAccess>> waiting_;
};

}  // namespace railmpi::mpi::file
