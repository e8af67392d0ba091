// What all the ranks under one mpiexec are doing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inspect/rank_status.hpp"
#include "inspect/report.hpp"

namespace railmpi::inspect {

// Ranks are numbered on through spawned jobs, as by --tag-output. So is each PeerName::rank in
// them, and PeerName::job means nothing.
using RankStatuses = std::map<int, RankStatus>;

struct Deadlock {
  // Each waits for the next. The last waits for the first, unless it has finished with MPI.
  std::vector<int> ranks;
  bool is_cycle = true;
  // False if a thread that is not blocked might yet end it.
  bool certain = true;
};

struct JobStatus {
  int process = 0;
  std::vector<std::string> command;
  Duration age{};
  RankStatuses ranks;
  std::map<int, std::string> host_of_rank;
  std::vector<Deadlock> deadlocks;
  Report traffic;
  // Those that the traffic speaks of.
  std::vector<std::string> hosts;
};

}  // namespace railmpi::inspect
