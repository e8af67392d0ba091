// A job's status in words, for `railmpi status` and for --timeout.
#pragma once

#include "inspect/job_status.hpp"

namespace railmpi::inspect {

std::string status_text(const JobStatus& job);

// "rank 0 waits in MPI_Recv for rank 1, which waits in MPI_Recv for rank 0"
std::string describe(const Deadlock& deadlock, const RankStatuses& ranks);

}  // namespace railmpi::inspect
