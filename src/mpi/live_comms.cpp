#include "mpi/live_comms.hpp"

#include "mpi/comm.hpp"

namespace railmpi::mpi {
namespace {

List<LiveComm, LiveComm>& live_comms() {
  static Lasting<List<LiveComm, LiveComm>> list;
  return *list;
}

}  // namespace

LiveComm::LiveComm(const Comm& comm) : comm_(comm) { live_comms().push_back(*this); }

const Comm* LiveComm::with_context(engine::ContextId context) {
  const Comm* found = nullptr;
  for (const LiveComm& each : live_comms()) {
    const Comm& comm = each.comm_;
    if (context != comm.outgoing(0).context && context != comm.team.context) continue;
    if (found != nullptr) return nullptr;
    found = &comm;
  }
  return found;
}

}  // namespace railmpi::mpi
