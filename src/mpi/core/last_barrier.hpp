#pragma once

namespace railmpi::mpi {

// Collective over the job. Says whether any rank has a session open. If none has, nothing that is
// left in flight matters, and the engine may stop.
bool pass_last_barrier(bool has_sessions);

}  // namespace railmpi::mpi
