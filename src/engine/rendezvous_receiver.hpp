#pragma once

#include "engine/peer.hpp"
#include "engine/transfer_table.hpp"
#include "transport/shm/transport.hpp"

namespace railmpi::engine {

// The receiver's half of the rendezvous: once a message is matched, fetch it in the cheapest way
// that works. The caller flushes the peer's outbox after each event.
class RendezvousReceiver {
 public:
  // `share_copies`: a sender on this host has a processor with which to help.
  RendezvousReceiver(EventLoop& loop, transport::shm::Transport& shm, bool share_copies)
      : loop_(loop), shm_(shm), share_copies_(share_copies) {}

  bool idle() const { return transfers_.empty(); }

  // `frame` is the Announce, and `by` the connection that brought it.
  void start(Request& receive, Peer& peer, transport::Connection* by, ByteView frame);

  void on_fragment(Peer& peer, const wire::Fragment& fragment, ByteView data);
  void on_written(Peer& peer, const wire::Written& written);
  Peer& on_read_done(std::uint64_t token);

 private:
  bool wants_single_copy(Transfer& transfer);
  bool start_read(wire::TransferId id, transport::Connection& by, transport::RemoteKey key);
  void copy_within_host(wire::TransferId id, std::uint64_t address);
  void copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset, std::size_t size);
  wire::Pull pull_of(wire::TransferId id, std::size_t offset, std::size_t size);
  void report_taken(wire::TransferId id, std::size_t size);
  void settle(wire::TransferId id, std::size_t size);

  EventLoop& loop_;
  transport::shm::Transport& shm_;
  bool share_copies_;
  TransferTable transfers_;
};

}  // namespace railmpi::engine
