#pragma once

#include <bitset>
#include <optional>
#include <unordered_map>

#include "engine/protocol/copy_chooser.hpp"
#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

// The rendezvous within a host. The receiver chooses between a single copy by the kernel, which the
// two ends may split, and fragments. Where fragments have won, it asks that later messages of that
// size bring an eager prefix.
class HostCopy final : public Protocol {
 public:
  // `senders_can_help`: each rank of the host has a processor.
  HostCopy(Outgoing& outgoing, Incoming& incoming, EventLoop& loop, const Tunables& tunables,
           bool senders_can_help)
      : Protocol(outgoing, incoming),
        loop_(loop),
        tunables_(tunables),
        senders_can_help_(senders_can_help) {}

  bool try_start_send(Peer& peer, RequestState& send) override;
  void start_receive(Match& match) override;
  void on_received(const Transfer& transfer) override;

  // A CTS with a ticket. False if its range must still be sent as fragments.
  bool on_offer(Peer& peer, const RequestState& send, const wire::Cts& offer);
  void on_written(Peer& peer, const wire::Written& written);
  void on_want_prefix(Peer& peer, const wire::WantPrefix& wanted);
  // The transfer that the prefix of the peer's last RTS is for, or none if it is to be dropped.
  std::optional<wire::TransferId>& prefix_from(const Peer& peer) {
    return pair_with(peer).prefix_for;
  }

 private:
  struct Pair {
    CopyChooser chooser;
    // The last wire::WantPrefix, from the peer and to it.
    std::bitset<wire::kLoadClasses> wants_prefixes;
    std::bitset<wire::kLoadClasses> brings_prefixes;
    std::optional<wire::TransferId> prefix_for;
  };

  // A message asks several times, and hashing would show in the latency of one of 64 KiB.
  Pair& pair_with(const Peer& peer) {
    if (std::exchange(last_peer_, &peer) != &peer) last_pair_ = &pairs_[peer.id];
    return *last_pair_;
  }
  static void send_prefix(Peer& peer, const datatype::Buffer& data, std::size_t size);
  CopyWay choose_way(Transfer& transfer, Pair& pair);
  void copy_once(wire::TransferId id, std::uint64_t address, std::size_t from);
  void copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset, std::size_t size);

  EventLoop& loop_;
  const Tunables& tunables_;
  bool senders_can_help_;
  std::unordered_map<PeerId, Pair> pairs_;
  const Peer* last_peer_ = nullptr;
  Pair* last_pair_ = nullptr;
};

}  // namespace railmpi::engine
