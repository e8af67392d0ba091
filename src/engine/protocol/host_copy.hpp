#pragma once

#include <bitset>
#include <deque>
#include <optional>

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The rendezvous within a host.
//
// Two overlapping copies through shared memory beat the kernel's one, which must pin every page.
// So an eager prefix follows the RTS, and the CTS asks for the rest in fragments. But that needs
// both ends at work. The CTS is therefore an offer: the ends claim pieces of its range one by one,
// and an end that hears nothing of the other moves them alone, by a single copy.
//
// The pieces go from the message's end to its start. A program has mostly just written the end, and
// will read the start first, so both are then in its cache.
//
// Memory of the shared heap needs no kernel, and is always copied once.
class HostCopy final : public Protocol {
 public:
  // `senders_can_help`: each rank of the host has a processor.
  HostCopy(Outgoing& outgoing, Incoming& incoming, EventLoop& loop, const Tunables& tunables,
           bool senders_can_help);
  void start(transport::LocalProvider& provider);

  bool try_start_send(Peer& peer, RequestState& send) override;
  void start_receive(Match& match) override;
  void on_received(const Transfer& transfer) override;

  // Where there is room for them all.
  std::size_t fragments_in_prefix(const Peer& peer, const datatype::Buffer& data) const;
  // Moves the next piece of the range that a CTS asks for, if it can. It leaves the CTS empty once
  // no more is to be sent.
  bool try_send_piece(Peer& peer, wire::Cts& cts);
  void on_written(Peer& peer, const wire::Written& written);
  void note_fragment() { has_heard_ = true; }

  bool has_offers() const { return !offered_.empty(); }
  // For each poll while there are offers. Returns the sender whose work it has taken over, if any.
  Peer* help_absent_sender();
  void withdraw_offers_to(const Peer& peer);

 private:
  using Piece = transport::Offers::Piece;

  struct Offered {
    Peer* sender;
    wire::Cts cts;
    // Hidden once there is no more that this end can do.
    wire::Place source;
  };

  // In host_send.cpp.
  class FragmentWriter;
  static std::size_t fragment_size_for(const Peer& peer, const datatype::Buffer& data);
  std::size_t prefix_for(Peer& peer, const datatype::Buffer& data, std::size_t fragment) const;
  void send_fragment(Peer& peer, wire::TransferId receiver, const datatype::Buffer& data,
                     Piece piece);
  static Piece claim(Peer& peer, wire::Cts& cts, std::size_t most);
  void write_piece(Peer& peer, wire::Cts& cts, const datatype::Buffer& data);

  // In host_copy.cpp.
  wire::Place place_of(const datatype::Buffer& buffer) const;
  bool is_swamped_beside(const Peer& sender) const;
  bool reads_at_once(wire::Place source, wire::Place target) const;
  void offer(Peer& peer, wire::Cts& cts, wire::Place source);
  bool read(wire::TransferId id, wire::Place source, Piece piece);
  void take_over(Offered offered);
  bool has_lost_patience(std::optional<Instant>& since);

  EventLoop& loop_;
  const Tunables& tunables_;
  bool senders_can_help_;
  SharedHeap* heap_ = nullptr;
  transport::Offers* offers_ = nullptr;

  // Oldest first.
  std::deque<Offered> offered_;
  std::bitset<transport::Offers::kPlaces> places_taken_;
  transport::Offers::Ticket last_ticket_ = 0;
  // A sender has done some of its work since the last poll.
  bool has_heard_ = false;
  std::optional<Instant> silent_since_;
};

}  // namespace railmpi::engine
