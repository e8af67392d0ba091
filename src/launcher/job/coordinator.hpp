// mpiexec once the job is planned: it starts the agents, and sees through the job and all that it
// spawns.
#pragma once

#include "base/system/result_file.hpp"
#include "launcher/hosts/job_plan.hpp"

namespace railmpi::launcher {

// Returns the job's exit status.
int run_job(const JobPlan& plan, const ResultFile& report_file);
// Serves the job whose rank 0 has started this process, until it and all that it spawns are over.
int run_for_adopted_job();

}  // namespace railmpi::launcher
