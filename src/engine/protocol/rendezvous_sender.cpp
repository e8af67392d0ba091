#include "engine/protocol/rendezvous_sender.hpp"

#include <algorithm>

#include "engine/protocol/striped_reader.hpp"

namespace railmpi::engine {
namespace {

// Below this, a copy costs less than pinning the pages.
constexpr std::size_t kZeroCopyThreshold = 16 * kKiB;

// Within a host the receiver idles during the first fragment, and the sender during the last. But
// each costs a few cache misses, which are dear where it pays to go past the caches.
std::size_t fragment_size_for(const Peer& peer, std::size_t message_size, CopyWay way) {
  if (peer.channel) return peer.fragment_size;
  if (peer.uses_tray(way)) return Peer::kLargestOnTray;
  const std::size_t least = way == CopyWay::kPastCache ? 16 * kKiB : 8 * kKiB;
  return std::clamp<std::size_t>(round_up(message_size / 16, kCacheLine), least,
                                 peer.fragment_size);
}

std::size_t head_trays_for(Peer& peer, std::size_t message_size, SendHints hints) {
  if (peer.throttles_us || !peer.wants_heads[wire::load_class(message_size, hints.fresh)]) return 0;
  const std::size_t whole = (message_size - 1) / Peer::kLargestOnTray + 1;
  if (!hints.awaited && whole > Peer::kMostHeadTrays) return 0;
  return peer.link.trays_at_hand(std::min(whole, Peer::kMostHeadTrays));
}

}  // namespace

bool RendezvousSender::try_announce(Peer& peer, Request& send) {
  const datatype::Buffer& data = send.buffer_;
  const bool small = data.size <= peer.eager_limit;
  const bool attached = small && !peer.throttles_us;
  const bool exposable = !small && data.contiguous() && data.size >= kZeroCopyThreshold;
  std::span<Link* const> links;
  if (!small && peer.channel) {
    if (data.size >= kSmallestStriped) peer.channel->want_lanes();
    // How a large message travels depends on the links that it gets.
    if (peer.channel->lead() == nullptr) return false;
    if (exposable) links = links_for(*peer.channel, data.size);
  }

  const std::size_t head_trays = small ? 0 : head_trays_for(peer, data.size, send.hints_);
  const std::size_t payload_size = attached ? data.size : 0;
  const std::size_t frame_size =
      sizeof(wire::Announce) + payload_size + links.size() * sizeof(wire::Loan);
  std::byte* frame = peer.reserve(frame_size);
  if (frame == nullptr) return false;

  wire::Announce announce(send.envelope_);
  announce.size = data.size;
  announce.head_trays = static_cast<std::uint8_t>(head_trays);
  announce.awaited = send.hints_.awaited ? 1 : 0;
  announce.fresh = send.hints_.fresh ? 1 : 0;
  announce.sender = transfers_.add({&send, &peer, data.size});
  if (attached) {
    announce.source = wire::Source::kAttached;
  } else if (exposable &&
             lend_on_all(transfers_[announce.sender], links, frame + sizeof announce)) {
    announce.source = wire::Source::kExposed;
    if (!peer.channel) announce.address = std::bit_cast<std::uint64_t>(data.base);
  }
  wire::build(frame, announce, data, 0, payload_size);
  peer.commit(frame_size);
  send_head(peer, data, head_trays);

  send.transfer_ = announce.sender;
  send.stage_ = Request::Stage::kAnnounced;
  return true;
}

// The receiver accounts for these bytes, since only it knows whether they were of use.
void RendezvousSender::send_head(Peer& peer, const datatype::Buffer& data, std::size_t trays) {
  const std::size_t end = std::min(data.size, trays * Peer::kLargestOnTray);
  for (std::size_t offset = 0; offset < end; offset += Peer::kLargestOnTray) {
    const std::size_t size = std::min(end - offset, Peer::kLargestOnTray);
    if (!peer.try_send_fragment({.receiver = wire::kHead, .offset = offset}, data, size,
                                CopyWay::kPipelined)) {
      fail(ErrorClass::kIntern, "a tray that was at hand for rank {} is gone", peer.id);
    }
  }
}

std::span<Link* const> RendezvousSender::links_for(Channel& channel, std::size_t size) {
  const std::span<Link* const> lanes = channel.lanes();
  return size >= kSmallestStriped ? lanes : lanes.first(1);
}

std::optional<wire::Loan> RendezvousSender::lend(Transfer& transfer, Link& link) {
  const datatype::Buffer& data = transfer.request->buffer_;
  auto region = link.connection.expose({data.base, data.size}, transport::Access::kSource);
  if (!region) return std::nullopt;
  const wire::Loan loan{link.epoch, region->key()};
  transfer.lendings.push_back({link.epoch, &link.tally, std::move(region)});
  return loan;
}

// Or on none: fragments on all the lanes are better than reads on some.
bool RendezvousSender::lend_on_all(Transfer& transfer, std::span<Link* const> links,
                                   std::byte* loans) {
  for (Link* link : links) {
    const std::optional<wire::Loan> loan = lend(transfer, *link);
    if (!loan) {
      transfer.lendings.clear();
      return false;
    }
    std::memcpy(std::exchange(loans, loans + sizeof *loan), &*loan, sizeof *loan);
  }
  return true;
}

void RendezvousSender::on_borrow(Peer& peer, const wire::Borrow& borrow) {
  Transfer& transfer = transfers_.named_by(peer, borrow.sender, 0);
  Link* link = transfer.lendings.empty() ? nullptr : peer.channel->find(borrow.epoch);
  if (link == nullptr) return;
  if (const std::optional<wire::Loan> loan = lend(transfer, *link)) {
    peer.send_control(wire::Lent{.sender = borrow.sender, .loan = *loan});
  }
}

void RendezvousSender::on_taken(Peer& peer, const wire::Taken& taken) {
  Transfer& transfer = transfers_.named_by(peer, taken.sender, taken.size);
  const auto lending = std::ranges::find(transfer.lendings, taken.epoch, &Lending::epoch);
  if (lending != transfer.lendings.end()) {
    lending->tally->bytes += taken.size;
    transfer.tallied += taken.size;
  }
  settle(peer, taken.sender, taken.size);
}

void RendezvousSender::on_pull(Peer& peer, const wire::Pull& pull) {
  Request& send = *transfers_.named_by(peer, pull.sender, pull.size).request;
  check_range(pull.offset, pull.size, send.buffer_.size);
  send.stage_ = Request::Stage::kMoving;

  if (pull.ticket != 0) {
    const bool accepted =
        send.buffer_.contiguous() && peer.memory.usable() && peer.memory.accept_offer(pull.ticket);
    if (!accepted) return;
    if (peer.memory.write({send.buffer_.base + pull.offset, pull.size}, pull.address)) {
      peer.send_control(wire::Written{.receiver = pull.receiver, .size = pull.size});
      settle(peer, pull.sender, pull.size);
      return;
    }
  }
  peer.pulls.push_back(pull);
}

bool RendezvousSender::try_send_fragment(Peer& peer, wire::Pull& pull) {
  Transfer& transfer = transfers_.named_by(peer, pull.sender, pull.size);
  const datatype::Buffer& data = transfer.request->buffer_;
  const std::size_t size =
      std::min<std::size_t>(pull.size, fragment_size_for(peer, data.size, pull.way));
  const wire::Fragment header{.receiver = pull.receiver, .offset = pull.offset};
  if (!peer.try_send_fragment(header, data, size, pull.way)) return false;
  if (peer.channel) transfer.tallied += size;
  pull.offset += size;
  pull.size -= size;
  settle(peer, pull.sender, size);
  return true;
}

void RendezvousSender::cancel(Peer& peer, const Request& send) {
  set_asked_back(transfers_[send.transfer_], true);
  peer.send_control(wire::Cancel{.sender = send.transfer_});
}

void RendezvousSender::on_cancelled(Peer& peer, const wire::Cancelled& cancelled) {
  transfers_.named_by(peer, cancelled.sender, 0).request->cancelled_ = true;
  finish(cancelled.sender);
}

void RendezvousSender::recall(Peer& peer, const Request& send) {
  set_asked_back(transfers_[send.transfer_], true);
  peer.send_control(wire::Recall{.sender = send.transfer_});
}

void RendezvousSender::on_recalled(Peer& peer, const wire::Recalled& recalled) {
  Transfer& transfer = transfers_.named_by(peer, recalled.sender, 0);
  set_asked_back(transfer, false);
  transfer.lendings.clear();
  transfer.request->recalling_ = false;
}

void RendezvousSender::set_asked_back(Transfer& transfer, bool asked) {
  if (std::exchange(transfer.is_asked_back, asked) == asked) return;
  if (asked) {
    ++asked_back_[transfer.peer];
  } else if (--asked_back_[transfer.peer] == 0) {
    asked_back_.erase(transfer.peer);
  }
}

// One on another host needs no waking: its patrol polls the networks.
void RendezvousSender::nudge_receivers() const {
  for (const auto& [peer, count] : asked_back_) {
    if (!peer->channel) peer->link.wake_service_thread();
  }
}

void RendezvousSender::settle(Peer& peer, wire::TransferId id, std::size_t size) {
  Transfer& transfer = transfers_.named_by(peer, id, size);
  transfer.remaining -= size;
  if (transfer.remaining != 0) return;
  peer.count_message(transfer.request->buffer_.size - transfer.tallied);
  finish(id);
}

void RendezvousSender::finish(wire::TransferId id) {
  set_asked_back(transfers_[id], false);
  transfers_[id].request->finish();
  transfers_.remove(id);
}

}  // namespace railmpi::engine
