// mpiexec once the job is planned: it starts the agents, and sees through the job and all that it
// spawns.
#pragma once

#include "base/system/result_file.hpp"
#include "launcher/hosts/job_plan.hpp"

namespace railmpi::launcher {

// Returns the job's exit status.
int run_job(const JobPlan& plan, const ResultFile& report_file);

}  // namespace railmpi::launcher
