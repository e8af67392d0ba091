#pragma once

#include "inspect/job_status.hpp"

namespace railmpi::inspect {

// The waits that no rank will ever end. Ranks are not asked at one instant, so a rank counts as
// stuck only if two looks, one wholly after the other, find it at rest in the same waits.
std::vector<Deadlock> find_deadlocks(const RankStatuses& earlier, const RankStatuses& later);

}  // namespace railmpi::inspect
