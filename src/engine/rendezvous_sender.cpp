#include "engine/rendezvous_sender.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

// Below this, a copy costs less than pinning the pages.
constexpr std::size_t kZeroCopyThreshold = 16 * kKiB;

}  // namespace

bool RendezvousSender::try_announce(Peer& peer, Request& send) {
  const datatype::Buffer& data = send.buffer_;
  const bool small = data.size <= peer.eager_limit;
  // How a large message travels depends on the connection that it gets.
  if (!small && peer.channel && peer.channel->connection() == nullptr) return false;

  const bool attached = small && !peer.throttles_us;
  const std::size_t payload_size = attached ? data.size : 0;
  std::byte* frame = peer.reserve(sizeof(wire::Announce) + payload_size);
  if (frame == nullptr) return false;

  wire::Announce announce;
  announce.envelope = send.envelope_;
  announce.size = data.size;
  announce.sender = transfers_.add({&send, &peer, data.size, nullptr});
  if (attached) {
    announce.source = wire::Source::kAttached;
  } else if (!small && data.contiguous() && data.size >= kZeroCopyThreshold) {
    expose(peer, transfers_[announce.sender], announce);
  }
  wire::build(frame, announce, data, 0, payload_size);
  peer.commit(sizeof announce + payload_size);

  send.transfer_ = announce.sender;
  send.stage_ = Request::Stage::kAnnounced;
  return true;
}

void RendezvousSender::expose(Peer& peer, Transfer& transfer, wire::Announce& announce) {
  const datatype::Buffer& data = transfer.request->buffer_;
  if (peer.channel) {
    transfer.region =
        peer.channel->connection()->expose({data.base, data.size}, transport::Access::kSource);
    if (!transfer.region) return;
    announce.key = transfer.region->key();
  } else {
    announce.key.address = std::bit_cast<std::uint64_t>(data.base);
  }
  announce.source = wire::Source::kExposed;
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
  const datatype::Buffer& data = transfers_.named_by(peer, pull.sender, pull.size).request->buffer_;
  const std::size_t size = std::min<std::size_t>(pull.size, peer.fragment_size);
  const wire::Fragment header{.receiver = pull.receiver, .offset = pull.offset};
  if (!peer.try_send_fragment(header, data, size)) return false;
  pull.offset += size;
  pull.size -= size;
  settle(peer, pull.sender, size);
  return true;
}

void RendezvousSender::cancel(Peer& peer, const Request& send) {
  peer.send_control(wire::Cancel{.envelope = send.envelope_, .sender = send.transfer_});
}

void RendezvousSender::on_cancelled(Peer& peer, const wire::Cancelled& cancelled) {
  Transfer& transfer = transfers_.named_by(peer, cancelled.sender, 0);
  transfer.request->cancelled_ = true;
  transfer.request->finish();
  transfers_.remove(cancelled.sender);
}

void RendezvousSender::settle(Peer& peer, wire::TransferId id, std::size_t size) {
  Transfer& transfer = transfers_.named_by(peer, id, size);
  transfer.remaining -= size;
  if (transfer.remaining != 0) return;
  peer.count_message(transfer.request->buffer_.size);
  transfer.request->finish();
  transfers_.remove(id);
}

}  // namespace railmpi::engine
