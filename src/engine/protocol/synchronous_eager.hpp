#pragma once

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The whole message follows its RTS in one frame, and a FIN tells the sender of the match.
class SynchronousEager final : public Protocol {
 public:
  SynchronousEager(Outgoing& outgoing, Incoming& incoming) : Protocol(outgoing, incoming) {}

  bool try_start_send(Peer& peer, RequestState& send) override {
    return outgoing_.try_send_rts(peer, send, wire::ProtocolId::kSynchronousEager, send.buffer.size,
                                  [&](wire::Rts& /*rts*/, Transfer& /*transfer*/,
                                      MutableBytes room) { send.buffer.pack(0, room); });
  }
  void start_receive(Match& match) override {
    match.receive.buffer.unpack(0, match.rest.get_raw(match.receive.received_size()));
    match.peer.send_control(wire::Fin{.sender = match.rts.sender, .size = match.rts.size});
    match.receive.finish();
  }
};

}  // namespace railmpi::engine
