#pragma once

#include "engine/protocol/transfer_table.hpp"

namespace railmpi::engine {

// The receives that have matched an RTS. Each is held until all its bytes are accounted for,
// whichever protocol moves them. The caller flushes the peer's outbox after each event.
class Incoming {
 public:
  bool idle() const { return transfers_.empty(); }
  TransferTable& transfers() { return transfers_; }

  // It has room for some of the message, and declines the rest.
  wire::TransferId begin(RequestState& receive, Peer& peer, const wire::Rts& rts);
  wire::Cts cts_for(wire::TransferId id, std::size_t offset, std::size_t size);
  // This many more bytes are in place. The first is for those that the receiver fetched itself, and
  // so tells the sender.
  void send_fin(wire::TransferId id, std::size_t size, std::uint64_t epoch = 0);
  void settle(wire::TransferId id, std::size_t size);

  void fail_all_from(const Peer& peer);

 private:
  TransferTable transfers_;
};

}  // namespace railmpi::engine
