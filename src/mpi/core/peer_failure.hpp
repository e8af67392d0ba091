// What MPI makes of a peer that the engine has given up.
//
// The failure is an error for the handler of MPI_COMM_WORLD. If that is fatal, the job ends at
// once. Otherwise the calls that need the peer return MPI_ERR_PROC_ABORTED, so that the program can
// save its work. Nothing tells the other ranks, which may wait for this one, so the job still ends:
// at MPI_Finalize, or when the time of --term-grace is over.
#pragma once

#include <string>

#include "engine/engine.hpp"

namespace railmpi::mpi {

// The first of a runtime's.
struct PeerFailure {
  PeerFailure(EventLoop& loop, std::string why);

  const std::string reason;
  Timer grace;
};

engine::FailurePolicy failure_policy();

// Before a rank leaves MPI.
void end_job_if_a_peer_failed();

}  // namespace railmpi::mpi
