// Looks for an MPI program that would run as a job of one rank, because a wrapper has cleared the
// variables that lead to mpiexec. Nothing tells the agent of such a program, so it reads /proc:
// often at first, and not while the rank is part of its job.
#pragma once

#include <sys/types.h>

#include <map>

#include "base/event_loop.hpp"

namespace railmpi::launcher {

class LoneRankWatch : NonCopyable {
 public:
  // Throws, from the loop, when it finds one.
  LoneRankWatch(EventLoop& loop, std::function<bool(int rank)> is_in_mpi);

  void add_rank(int rank, pid_t process);
  void rank_exited(int rank) { processes_.erase(rank); }
  void cancel() { timer_.stop(); }

 private:
  void look();
  void look_again_later();

  EventLoop& loop_;
  std::function<bool(int)> is_in_mpi_;
  std::map<int, pid_t> processes_;
  Instant start_;
  Timer timer_;
};

}  // namespace railmpi::launcher
