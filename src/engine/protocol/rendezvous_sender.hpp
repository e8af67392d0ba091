#pragma once

#include <unordered_map>

#include "engine/peers/peer.hpp"
#include "engine/protocol/transfer_table.hpp"

namespace railmpi::engine {

// The sender's half of the rendezvous: announce a message, then hold it until every byte has been
// taken or delivered. The caller flushes the peer's outbox after each event.
class RendezvousSender {
 public:
  bool idle() const { return transfers_.empty(); }
  bool involves(const Peer& peer) const { return transfers_.involves(peer); }

  // False when the peer has no room for the frame yet.
  bool try_send_rts(Peer& peer, Request& send);
  // Sends the first fragment of a cts, and shortens the cts by it.
  bool try_send_fragment(Peer& peer, wire::Cts& cts);
  void cancel(Peer& peer, const Request& send);
  void recall(Peer& peer, const Request& send);
  // Wakes the service threads of this host's ranks that have yet to answer either of those.
  void wake_receivers() const;

  void on_cts(Peer& peer, const wire::Cts& cts);
  void on_rkey_request(Peer& peer, const wire::RkeyRequest& request);
  void on_fin(Peer& peer, const wire::Fin& fin);
  void on_cancelled(Peer& peer, const wire::Cancelled& cancelled);
  void on_recalled(Peer& peer, const wire::Recalled& recalled);

 private:
  static void send_prefix(Peer& peer, const datatype::Buffer& data, std::size_t bounce_buffers);
  static std::span<Link* const> links_for(Channel& channel, std::size_t size);
  static std::optional<wire::Rkey> expose(Transfer& transfer, Link& link);
  static bool expose_on_all(Transfer& transfer, std::span<Link* const> links, std::byte* rkeys);
  void settle(Peer& peer, wire::TransferId id, std::size_t size);
  void set_asked_back(Transfer& transfer, bool asked);
  void finish(wire::TransferId id);

  TransferTable transfers_;
  // How many transfers are asked back from each peer that has any.
  std::unordered_map<Peer*, std::size_t> asked_back_;
};

}  // namespace railmpi::engine
