#pragma once

#include "engine/peers/peer.hpp"
#include "engine/protocol/rendezvous_sender.hpp"

namespace railmpi::engine {

// Sends, in order, what had to wait for room at a peer.
class Outbox {
 public:
  explicit Outbox(RendezvousSender& rendezvous) : rendezvous_(rendezvous) {}

  bool empty() const { return waiting_.empty(); }
  // Nothing wakes a sleeper when a ring in shared memory gets room.
  bool waits_for_shared_memory();

  // Each says whether anything left.
  bool flush(Peer& peer);
  bool flush_all();

 private:
  static bool send_next_control(Peer& peer);
  bool send_next_message(Peer& peer);
  bool send_next_fragment(Peer& peer);

  RendezvousSender& rendezvous_;
  List<Peer> waiting_;
};

}  // namespace railmpi::engine
