#include "mpi/comm/live_comms.hpp"

#include "engine/match/hashed_queue.hpp"
#include "mpi/comm/comm.hpp"

namespace railmpi::mpi {
namespace {

auto& live_comms() {
  static Lasting<engine::HashedQueue<LiveComm, LiveComm::KeyOf, LiveComm>> table;
  return *table;
}

}  // namespace

LiveComm::LiveComm(const Comm& comm, engine::ContextId context) : comm_(comm), context_(context) {
  live_comms().push(*this);
}

LiveComm::~LiveComm() { live_comms().remove(*this); }

void LiveComm::move_to(engine::ContextId context) {
  live_comms().remove(*this);
  context_ = context;
  live_comms().push(*this);
}

const Comm* LiveComm::with_context(engine::ContextId context) {
  const engine::Envelope key{context - context % Comm::kContexts};
  const LiveComm* found = live_comms().find(key);
  if (found == nullptr || context == found->comm_.side_context()) return nullptr;
  const auto is_another = [&](const LiveComm& each) { return &each != found; };
  return live_comms().find_if(key, is_another) == nullptr ? &found->comm_ : nullptr;
}

}  // namespace railmpi::mpi
