#pragma once

#include "engine/protocol/incoming.hpp"
#include "engine/protocol/outgoing.hpp"

namespace railmpi::engine {

// A receive that has met its RTS.
struct Match {
  RequestState& receive;
  Peer& peer;
  wire::Rts rts;
  // What followed the header.
  ByteReader rest;
  // Before the RTS came.
  bool was_posted;

  bool can_read() const {
    return rts.exposed != wire::Place::Reach::kHidden && receive.buffer.contiguous();
  }
};

// One way to move a message. The sender chooses it from the table in protocols.cpp, and names it in
// the RTS. Whatever a protocol turns out not to manage is left to the Pipeline.
class Protocol : NonCopyable {
 public:
  // False if the send must wait until the peer has room.
  virtual bool try_start_send(Peer& peer, RequestState& send) = 0;
  // The receive wants at least one byte.
  virtual void start_receive(Match& match) = 0;
  // For a transfer that has this as its observer.
  virtual void on_received(const Transfer& /*transfer*/) {}

 protected:
  Protocol(Outgoing& outgoing, Incoming& incoming) : outgoing_(outgoing), incoming_(incoming) {}
  ~Protocol() = default;

  // Leaves a range to the Pipeline.
  void ask_for_fragments(wire::TransferId id, std::size_t offset, std::size_t size) {
    incoming_.transfers()[id].peer->send_control(incoming_.cts_for(id, offset, size));
  }

  Outgoing& outgoing_;
  Incoming& incoming_;
};

}  // namespace railmpi::engine
