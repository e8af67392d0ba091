#pragma once

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The RTS carries an rkey, the receiver reads the whole message in place, and a FIN ends the send.
class Read final : public Protocol {
 public:
  Read(Outgoing& outgoing, Incoming& incoming) : Protocol(outgoing, incoming) {}

  bool try_start_send(Peer& peer, RequestState& send) override;
  void start_receive(Match& match) override;
  void on_read_done(std::uint64_t token);
};

}  // namespace railmpi::engine
