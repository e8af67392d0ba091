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
  if (peer.uses_bounce_buffer(way)) return Peer::kLargestOnBounceBuffer;
  const std::size_t least = way == CopyWay::kPastCache ? 16 * kKiB : 8 * kKiB;
  return std::clamp<std::size_t>(round_up(message_size / 16, kCacheLine), least,
                                 peer.fragment_size);
}

std::size_t prefix_bounce_buffers_for(Peer& peer, std::size_t message_size, SendHints hints) {
  if (peer.throttles_us || !peer.wants_prefixes[wire::load_class(message_size, hints.fresh)])
    return 0;
  const std::size_t whole = (message_size - 1) / Peer::kLargestOnBounceBuffer + 1;
  if (!hints.awaited && whole > Peer::kMostPrefixBounceBuffers) return 0;
  return peer.link.bounce_buffers_at_hand(std::min(whole, Peer::kMostPrefixBounceBuffers));
}

}  // namespace

bool RendezvousSender::try_send_rts(Peer& peer, Request& send) {
  const datatype::Buffer& data = send.buffer_;
  const bool small = data.size <= peer.eager_limit;
  const bool attached = small && !peer.throttles_us;
  const bool exposable = !small && data.contiguous() && data.size >= kZeroCopyThreshold;
  std::span<Link* const> links;
  if (!small && peer.channel) {
    if (data.size >= kSmallestStriped) peer.channel->want_stripes();
    // How a large message travels depends on the links that it gets.
    if (peer.channel->primary() == nullptr) return false;
    if (exposable) links = links_for(*peer.channel, data.size);
  }

  const std::size_t prefix_bounce_buffers =
      small ? 0 : prefix_bounce_buffers_for(peer, data.size, send.hints_);
  const std::size_t payload_size = attached ? data.size : 0;
  const std::size_t frame_size =
      sizeof(wire::Rts) + payload_size + links.size() * sizeof(wire::Rkey);
  std::byte* frame = peer.reserve(frame_size);
  if (frame == nullptr) return false;

  wire::Rts rts(send.envelope_);
  rts.size = data.size;
  rts.prefix_bounce_buffers = static_cast<std::uint8_t>(prefix_bounce_buffers);
  rts.awaited = send.hints_.awaited ? 1 : 0;
  rts.fresh = send.hints_.fresh ? 1 : 0;
  rts.sender = transfers_.add({&send, &peer, data.size});
  if (attached) {
    rts.source = wire::Source::kAttached;
  } else if (exposable && expose_on_all(transfers_[rts.sender], links, frame + sizeof rts)) {
    rts.source = wire::Source::kExposed;
    if (!peer.channel) rts.address = std::bit_cast<std::uint64_t>(data.base);
  }
  wire::build(frame, rts, data, 0, payload_size);
  peer.commit(frame_size);
  send_prefix(peer, data, prefix_bounce_buffers);

  send.transfer_ = rts.sender;
  send.stage_ = Request::Stage::kRtsSent;
  return true;
}

// The receiver accounts for these bytes, since only it knows whether they were of use.
void RendezvousSender::send_prefix(Peer& peer, const datatype::Buffer& data,
                                   std::size_t bounce_buffers) {
  const std::size_t end = std::min(data.size, bounce_buffers * Peer::kLargestOnBounceBuffer);
  for (std::size_t offset = 0; offset < end; offset += Peer::kLargestOnBounceBuffer) {
    const std::size_t size = std::min(end - offset, Peer::kLargestOnBounceBuffer);
    if (!peer.try_send_fragment({.receiver = wire::kPrefix, .offset = offset}, data, size,
                                CopyWay::kPipelined)) {
      fail(ErrorClass::kIntern, "a tray that was at hand for rank {} is gone", peer.id);
    }
  }
}

std::span<Link* const> RendezvousSender::links_for(Channel& channel, std::size_t size) {
  const std::span<Link* const> stripes = channel.stripes();
  return size >= kSmallestStriped ? stripes : stripes.first(1);
}

std::optional<wire::Rkey> RendezvousSender::expose(Transfer& transfer, Link& link) {
  const datatype::Buffer& data = transfer.request->buffer_;
  auto region = link.connection.expose({data.base, data.size}, transport::Access::kSource);
  if (!region) return std::nullopt;
  const wire::Rkey rkey{link.epoch, region->key()};
  transfer.exposures.push_back({link.epoch, &link.tally, std::move(region)});
  return rkey;
}

// Or on none: fragments on all the stripes are better than reads on some.
bool RendezvousSender::expose_on_all(Transfer& transfer, std::span<Link* const> links,
                                     std::byte* rkeys) {
  for (Link* link : links) {
    const std::optional<wire::Rkey> rkey = expose(transfer, *link);
    if (!rkey) {
      transfer.exposures.clear();
      return false;
    }
    std::memcpy(std::exchange(rkeys, rkeys + sizeof *rkey), &*rkey, sizeof *rkey);
  }
  return true;
}

void RendezvousSender::on_rkey_request(Peer& peer, const wire::RkeyRequest& request) {
  Transfer& transfer = transfers_.named_by(peer, request.sender, 0);
  Link* link = transfer.exposures.empty() ? nullptr : peer.channel->find(request.epoch);
  if (link == nullptr) return;
  if (const std::optional<wire::Rkey> rkey = expose(transfer, *link)) {
    peer.send_control(wire::RkeyReply{.sender = request.sender, .rkey = *rkey});
  }
}

void RendezvousSender::on_fin(Peer& peer, const wire::Fin& fin) {
  Transfer& transfer = transfers_.named_by(peer, fin.sender, fin.size);
  const auto exposure = std::ranges::find(transfer.exposures, fin.epoch, &Exposure::epoch);
  if (exposure != transfer.exposures.end()) {
    exposure->tally->bytes += fin.size;
    transfer.tallied += fin.size;
  }
  settle(peer, fin.sender, fin.size);
}

void RendezvousSender::on_cts(Peer& peer, const wire::Cts& cts) {
  Request& send = *transfers_.named_by(peer, cts.sender, cts.size).request;
  check_range(cts.offset, cts.size, send.buffer_.size);
  send.stage_ = Request::Stage::kMoving;

  if (cts.ticket != 0) {
    const bool accepted =
        send.buffer_.contiguous() && peer.memory.usable() && peer.memory.accept_offer(cts.ticket);
    if (!accepted) return;
    if (peer.memory.write({send.buffer_.base + cts.offset, cts.size}, cts.address)) {
      peer.send_control(wire::Written{.receiver = cts.receiver, .size = cts.size});
      settle(peer, cts.sender, cts.size);
      return;
    }
  }
  peer.cts_queue.push_back(cts);
}

bool RendezvousSender::try_send_fragment(Peer& peer, wire::Cts& cts) {
  Transfer& transfer = transfers_.named_by(peer, cts.sender, cts.size);
  const datatype::Buffer& data = transfer.request->buffer_;
  const std::size_t size =
      std::min<std::size_t>(cts.size, fragment_size_for(peer, data.size, cts.way));
  const wire::Fragment header{.receiver = cts.receiver, .offset = cts.offset};
  if (!peer.try_send_fragment(header, data, size, cts.way)) return false;
  if (peer.channel) transfer.tallied += size;
  cts.offset += size;
  cts.size -= size;
  settle(peer, cts.sender, size);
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
  transfer.exposures.clear();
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

// One on another host needs no waking: its health check polls the networks.
void RendezvousSender::wake_receivers() const {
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
