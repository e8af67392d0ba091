#pragma once

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The whole message leaves in one frame, and the send is done. Inbound matches it on arrival.
class Eager final : public Protocol {
 public:
  Eager(Outgoing& outgoing, Incoming& incoming) : Protocol(outgoing, incoming) {}

  bool try_start_send(Peer& peer, RequestState& send) override {
    if (!peer.try_send_eager(send.envelope, send.buffer)) return false;
    send.finish();
    return true;
  }
  void start_receive(Match& match) override {
    fail(ErrorClass::kIntern, "rank {} sent an RTS for an eager message", match.peer.id);
  }
};

}  // namespace railmpi::engine
