// Every communicator that exists, whether or not the program has a handle for it.
#pragma once

#include "base/list.hpp"
#include "engine/request.hpp"

namespace railmpi::mpi {

class Comm;

class LiveComm : public ListNode<LiveComm> {
 public:
  explicit LiveComm(const Comm& comm);
  ~LiveComm() { unlink(); }

  // The one that uses `context` for its messages or its collectives. Null if there is none, or
  // several, as while MPI_Comm_idup has not settled on one.
  static const Comm* with_context(engine::ContextId context);

 private:
  const Comm& comm_;
};

}  // namespace railmpi::mpi
