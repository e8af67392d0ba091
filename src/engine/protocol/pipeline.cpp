#include "engine/protocol/pipeline.hpp"

namespace railmpi::engine {

bool Pipeline::try_start_send(Peer& peer, RequestState& send) {
  return outgoing_.try_send_rts(peer, send, wire::ProtocolId::kPipeline, 0, [](auto&&...) {});
}

void Pipeline::start_receive(Match& match) {
  ask_for_fragments(incoming_.begin(match.receive, match.peer, match.rts), 0,
                    match.receive.received_size());
}

void Pipeline::check(Peer& peer, const wire::Cts& cts) {
  RequestState& send = *outgoing_.transfers().named_by(peer, cts.sender, cts.size).request;
  check_range(cts.offset, cts.size, send.buffer.size);
  send.stage = RequestState::Stage::kMoving;
}

bool Pipeline::try_send_fragment(Peer& peer, wire::Cts& cts) {
  Transfer& transfer = outgoing_.transfers().named_by(peer, cts.sender, cts.size);
  const std::size_t size = peer.try_send_fragment({.receiver = cts.receiver, .offset = cts.offset},
                                                  transfer.request->buffer, cts.size);
  if (size == 0) return false;
  peer.sent.bytes += size;
  transfer.counted += size;
  cts.offset += size;
  cts.size -= size;
  outgoing_.settle(peer, cts.sender, size);
  return true;
}

void Pipeline::on_fragment(Peer& peer, wire::TransferId id, std::size_t offset, ByteView data) {
  const RequestState& receive = *incoming_.transfers().named_by(peer, id, data.size()).request;
  check_range(offset, data.size(), receive.received_size());
  receive.consume(offset, data);
  incoming_.settle(id, data.size());
}

}  // namespace railmpi::engine
