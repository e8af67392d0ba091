#pragma once

#include <map>

#include "engine/peers/peer.hpp"
#include "engine/protocol/striped_reader.hpp"
#include "engine/protocol/transfer_table.hpp"
#include "transport/shm/segment.hpp"

namespace railmpi::engine {

// The receiver's half of the rendezvous: once a message is matched, fetch it in the cheapest way
// that works. The caller flushes the peer's outbox after each event.
class RendezvousReceiver {
 public:
  // `share_copies`: a sender on this host has a processor with which to help.
  RendezvousReceiver(EventLoop& loop, transport::shm::Segment& shm, bool share_copies)
      : loop_(loop), shm_(shm), share_copies_(share_copies) {}

  bool idle() const { return transfers_.empty(); }
  bool involves(const Peer& peer) const { return transfers_.involves(peer); }
  void forget(PeerId peer) { readers_.erase(peer); }

  // `frame` is the Rts, and `prefix_bounce_buffers` of its prefix are still to come.
  void start(Request& receive, Peer& peer, ByteView frame, std::size_t prefix_bounce_buffers);

  void on_fragment(Peer& peer, const wire::Fragment& fragment, ByteView data);
  void on_written(Peer& peer, const wire::Written& written);
  void on_rkey_reply(Peer& peer, const wire::RkeyReply& reply);
  void on_read_done(Peer& peer, std::uint64_t token);
  void on_link_lost(Peer& peer, Link& link);
  // Goes on with the peer's reads, on the links that it has now.
  void read_on(Peer& peer);

 private:
  void start_within_host(wire::TransferId id, const wire::Rts& rts, std::size_t prefix);
  CopyWay choose_way(Transfer& transfer);
  static void ask_for_prefixes(Peer& peer, const wire::Rts& rts, bool wanted);
  static CopyChooser::Load load_of(const Request& receive);
  StripedReader& reader_for(Peer& peer);
  static void place(const Request& receive, std::size_t offset, ByteView data);
  void copy_within_host(wire::TransferId id, std::uint64_t address, std::size_t from);
  void copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset, std::size_t size);
  wire::Cts cts_of(wire::TransferId id, std::size_t offset, std::size_t size);
  void send_fin(wire::TransferId id, std::size_t size, std::uint64_t epoch = 0);
  void settle(wire::TransferId id, std::size_t size);

  EventLoop& loop_;
  transport::shm::Segment& shm_;
  bool share_copies_;
  TransferTable transfers_;
  std::map<PeerId, StripedReader> readers_;
};

}  // namespace railmpi::engine
