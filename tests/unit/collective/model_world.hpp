// Runs the schedules of many ranks in one process, under the harshest rules that MPI allows: a send
// waits for its receive, and a buffer is out of bounds while a transfer has it.
#pragma once

#include <functional>

#include "collective/collectives.hpp"

namespace railmpi::collective {

// Plans a collective at each of `ranks`, and runs it. Reports a deadlock, a message of the wrong
// size or a buffer used too early as a failure of the test. Returns the most messages that a rank
// sent.
std::size_t run_everywhere(int ranks, const datatype::Reduction& reduction,
                           const std::function<void(Schedule&)>& plan);

}  // namespace railmpi::collective
