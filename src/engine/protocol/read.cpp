#include "engine/protocol/read.hpp"

namespace railmpi::engine {

bool Read::try_start_send(Peer& peer, RequestState& send) {
  const auto expose = [&](wire::Rts& rts, Transfer& transfer, MutableBytes room) {
    auto region =
        peer.endpoint().expose({send.buffer.base, send.buffer.size}, transport::Access::kSource);
    const wire::Rkey rkey{.key = region ? region->key() : transport::RemoteKey{}};
    std::memcpy(room.data(), &rkey, sizeof rkey);
    if (!region) return;
    rts.exposed = wire::Place::Reach::kKernel;
    transfer.exposures.push_back({.region = std::move(region)});
  };
  return outgoing_.try_send_rts(peer, send, wire::ProtocolId::kRead, sizeof(wire::Rkey), expose);
}

void Read::start_receive(Match& match) {
  const auto rkey = match.rest.get<wire::Rkey>();
  const wire::TransferId id = incoming_.begin(match.receive, match.peer, match.rts);
  const MutableBytes into{match.receive.buffer.base, match.receive.received_size()};
  transport::Endpoint& endpoint = match.peer.endpoint();
  // Without kPartialRead, a read takes all of a region.
  const bool fits = into.size() == match.rts.size ||
                    match.peer.capabilities().has(transport::Capability::kPartialRead);
  auto target =
      match.can_read() && fits ? endpoint.expose(into, transport::Access::kTarget) : nullptr;
  if (!target) return ask_for_fragments(id, 0, into.size());
  endpoint.read(rkey.key, into, *target, id);
  incoming_.transfers()[id].exposures.push_back({.region = std::move(target)});
}

void Read::on_read_done(std::uint64_t token) {
  const auto id = static_cast<wire::TransferId>(token);
  incoming_.send_fin(id, incoming_.transfers()[id].remaining);
}

}  // namespace railmpi::engine
