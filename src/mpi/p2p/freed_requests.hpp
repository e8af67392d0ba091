#pragma once

#include <deque>

#include "engine/progress/task.hpp"

namespace railmpi::mpi {

struct Request;

// Requests that the program has freed while they ran. Each goes back to the pool, and lets go of
// its datatype and its communicator, soon after it is done. A poll looks at only a few that are
// not.
class FreedRequests final : private engine::Task {
 public:
  FreedRequests() : Task(Presence::kAfterPoll) {}

  void add(Request&);
  // Gives back every one that is done.
  void sweep_all() { sweep(running_.size()); }
  // For when the engine stops: those that are not done by then never will be.
  void forget_all();

 private:
  bool advance() override;
  bool sweep(std::size_t most_misses);

  // The one that has gone longest without a look is first.
  std::deque<Request*> running_;
  bool sweeping_ = false;
};

}  // namespace railmpi::mpi
