// Runs the schedules of many ranks in one process, under the harshest rules that MPI allows: a send
// waits for its receive, and a buffer is out of bounds while a transfer has it.
#pragma once

#include <functional>
#include <set>

#include "collective/collectives.hpp"

namespace railmpi::collective {

struct Sent {
  // The most messages that a rank sent.
  std::size_t most = 0;
  // The ranks that sent any to another host.
  std::set<int> off_host;
  // How many ranks' news had reached the worst informed one by its end, its own included.
  int fewest_heard_of = 0;
};

// Plans a collective at each rank, and runs it. Reports a deadlock, a message of the wrong
// size or a buffer used too early as a failure of the test.
Sent run_everywhere(const std::vector<int>& host_of_rank, const datatype::Reduction& reduction,
                    const std::function<void(Schedule&)>& plan);

}  // namespace railmpi::collective
