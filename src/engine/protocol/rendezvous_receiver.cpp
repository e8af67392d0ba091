#include "engine/protocol/rendezvous_receiver.hpp"

namespace railmpi::engine {
namespace {

constexpr std::size_t kSmallestShared = 32 * kKiB;

bool can_read(const wire::Rts& rts, const datatype::Buffer& into) {
  return rts.source == wire::Source::kExposed && into.contiguous();
}

}  // namespace

void RendezvousReceiver::start(Request& receive, Peer& peer, ByteView frame,
                               std::size_t prefix_bounce_buffers) {
  ByteReader reader(frame);
  const auto rts = reader.get<wire::Rts>();
  receive.envelope_ = rts.envelope();
  receive.sent_size_ = rts.size;
  receive.hints_ = {rts.awaited != 0, rts.fresh != 0};
  const std::size_t wanted = receive.received_size();

  const bool attached = rts.source == wire::Source::kAttached;
  if (attached) receive.buffer_.unpack(0, reader.get_raw(wanted));
  if (attached || wanted == 0) {
    peer.send_control(wire::Fin{.sender = rts.sender, .size = rts.size});
    receive.finish();
    return;
  }
  if (receive.truncated()) {
    peer.send_control(wire::Fin{.sender = rts.sender, .size = rts.size - wanted});
  }

  receive.stage_ = Request::Stage::kMoving;
  const wire::TransferId id = transfers_.add({&receive, &peer, wanted, rts.sender});
  if (!peer.channel) {
    const std::size_t prefix =
        receive.truncated() ? 0 : prefix_bounce_buffers * Peer::kLargestOnBounceBuffer;
    return start_within_host(id, rts, std::min(prefix, wanted));
  }
  const MutableBytes into{receive.buffer_.base, wanted};
  const bool reads =
      can_read(rts, receive.buffer_) && reader_for(peer).start({id, rts.sender, into}, reader);
  reads ? read_on(peer) : peer.send_control(cts_of(id, 0, wanted));
}

void RendezvousReceiver::start_within_host(wire::TransferId id, const wire::Rts& rts,
                                           std::size_t prefix) {
  Transfer& transfer = transfers_[id];
  Peer& peer = *transfer.peer;
  const CopyWay way =
      can_read(rts, transfer.request->buffer_) ? choose_way(transfer) : CopyWay::kPipelined;
  ask_for_prefixes(peer, rts, way == CopyWay::kPipelined);
  if (prefix != 0) {
    peer.prefix_for = id;
    peer.awaited_on_bounce_buffers += prefix;
    // The sender does not look at this before the prefix has left.
    peer.send_control(wire::Fin{.sender = rts.sender, .size = prefix});
  }
  if (prefix == transfer.remaining) return;
  if (way == CopyWay::kSingle) return copy_within_host(id, rts.address, prefix);
  wire::Cts cts = cts_of(id, prefix, transfer.remaining - prefix);
  cts.way = way;
  if (way == CopyWay::kPipelined) peer.awaited_on_bounce_buffers += cts.size;
  peer.send_control(cts);
}

void RendezvousReceiver::ask_for_prefixes(Peer& peer, const wire::Rts& rts, bool wanted) {
  auto asked = peer.brings_prefixes[wire::load_class(rts.size, rts.fresh != 0)];
  if (asked == wanted) return;
  asked = wanted;
  peer.send_control(wire::WantPrefix{.classes = peer.brings_prefixes.to_ullong()});
}

void RendezvousReceiver::place(const Request& receive, std::size_t offset, ByteView data) {
  if (receive.fusion_ == nullptr || !receive.fusion_->take(offset, data)) {
    receive.buffer_.unpack(offset, data);
  }
}

CopyWay RendezvousReceiver::choose_way(Transfer& transfer) {
  Peer& peer = *transfer.peer;
  if (!peer.memory.usable()) return CopyWay::kPipelined;
  const bool sender_can_pipeline =
      share_copies_ && (transfer.request->hints_.awaited || peer.link.reader_is_waiting());
  if (!sender_can_pipeline) return CopyWay::kSingle;
  return transfer.chosen.emplace(peer.copies.begin(load_of(*transfer.request), loop_.now()));
}

CopyChooser::Load RendezvousReceiver::load_of(const Request& receive) {
  return {receive.received_size(), receive.hints_.fresh, receive.fusion_ != nullptr};
}

StripedReader& RendezvousReceiver::reader_for(Peer& peer) {
  return readers_.try_emplace(peer.id, loop_, *peer.channel).first->second;
}

void RendezvousReceiver::on_rkey_reply(Peer& peer, const wire::RkeyReply& reply) {
  if (peer.channel) reader_for(peer).on_rkey_reply(reply);
  read_on(peer);
}

void RendezvousReceiver::on_read_done(Peer& peer, std::uint64_t token) {
  reader_for(peer).on_read_done(token);
  read_on(peer);
}

void RendezvousReceiver::on_link_lost(Peer& peer, Link& link) {
  reader_for(peer).on_link_lost(link);
  read_on(peer);
}

void RendezvousReceiver::read_on(Peer& peer) {
  const auto found = readers_.find(peer.id);
  if (found == readers_.end()) return;
  StripedReader& reader = found->second;
  for (const StripedReader::Fetch& fetch : reader.advance()) {
    for (const auto& [offset, size] : fetch.unread) {
      peer.send_control(cts_of(fetch.transfer, offset, size));
    }
    for (const StripedReader::Source& source : fetch.sources) {
      if (source.bytes_read != 0) send_fin(fetch.transfer, source.bytes_read, source.rkey.epoch);
    }
  }
  while (const std::optional<wire::RkeyRequest> request = reader.next_rkey_request())
    peer.send_control(*request);
}

void RendezvousReceiver::copy_within_host(wire::TransferId id, std::uint64_t address,
                                          std::size_t from) {
  Peer& peer = *transfers_[id].peer;
  const std::size_t size = transfers_[id].remaining;
  const bool shares = share_copies_ && size - from >= kSmallestShared;
  const std::size_t own = shares ? round_up((from + size) / 2, kCacheLine) : size;
  wire::Cts offer = cts_of(id, own, size - own);
  if (shares) {
    offer.ticket = shm_.make_offer();
    offer.address = std::bit_cast<std::uint64_t>(transfers_[id].request->buffer_.base + own);
    peer.send_control(offer);
  }
  copy_range(id, address, from, own - from);
  if (shares && shm_.withdraw_offer(offer.ticket)) copy_range(id, address, own, size - own);
}

void RendezvousReceiver::copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset,
                                    std::size_t size) {
  Transfer& transfer = transfers_[id];
  if (transfer.peer->memory.read(address + offset,
                                 {transfer.request->buffer_.base + offset, size})) {
    send_fin(id, size);
  } else {
    transfer.peer->send_control(cts_of(id, offset, size));
  }
}

void RendezvousReceiver::on_fragment(Peer& peer, const wire::Fragment& fragment, ByteView data) {
  const std::optional<wire::TransferId> id =
      fragment.receiver == wire::kPrefix ? peer.prefix_for : fragment.receiver;
  if (!id) return;
  const Request& receive = *transfers_.named_by(peer, *id, data.size()).request;
  check_range(fragment.offset, data.size(), receive.received_size());
  place(receive, fragment.offset, data);
  peer.awaited_on_bounce_buffers -= std::min(peer.awaited_on_bounce_buffers, data.size());
  settle(*id, data.size());
}

void RendezvousReceiver::on_written(Peer& peer, const wire::Written& written) {
  transfers_.named_by(peer, written.receiver, written.size);
  settle(written.receiver, written.size);
}

wire::Cts RendezvousReceiver::cts_of(wire::TransferId id, std::size_t offset, std::size_t size) {
  return {.sender = transfers_[id].remote, .receiver = id, .offset = offset, .size = size};
}

void RendezvousReceiver::send_fin(wire::TransferId id, std::size_t size, std::uint64_t epoch) {
  transfers_[id].peer->send_control(
      wire::Fin{.sender = transfers_[id].remote, .size = size, .epoch = epoch});
  settle(id, size);
}

void RendezvousReceiver::settle(wire::TransferId id, std::size_t size) {
  Transfer& transfer = transfers_[id];
  transfer.remaining -= size;
  if (transfer.remaining != 0) return;
  // So that every way is timed for the same work.
  if (transfer.request->fusion_ != nullptr) transfer.request->fusion_->finish();
  if (transfer.chosen) {
    transfer.peer->copies.end(*transfer.chosen, load_of(*transfer.request), loop_.now());
  }
  transfer.request->finish();
  transfers_.remove(id);
}

}  // namespace railmpi::engine
