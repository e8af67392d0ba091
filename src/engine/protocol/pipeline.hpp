#pragma once

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The receiver answers the RTS with a CTS, and the sender copies that range through frames. It
// needs no capability, and takes any datatype.
class Pipeline final : public Protocol {
 public:
  Pipeline(Outgoing& outgoing, Incoming& incoming) : Protocol(outgoing, incoming) {}

  bool try_start_send(Peer& peer, RequestState& send) override;
  void start_receive(Match& match) override;

  // Checks a CTS, after which the send cannot be taken back.
  void check(Peer& peer, const wire::Cts& cts);
  // Sends the first fragment of the range, and shortens the CTS by it.
  bool try_send_fragment(Peer& peer, wire::Cts& cts);
  void on_fragment(Peer& peer, wire::TransferId id, std::size_t offset, ByteView data);
};

}  // namespace railmpi::engine
