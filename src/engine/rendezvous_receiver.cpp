#include "engine/rendezvous_receiver.hpp"

namespace railmpi::engine {
namespace {

constexpr std::size_t kSmallestShared = 64 * kKiB;

}  // namespace

void RendezvousReceiver::start(Request& receive, Peer& peer, ByteView frame) {
  ByteReader reader(frame);
  const auto announce = reader.get<wire::Announce>();
  receive.envelope_ = announce.envelope;
  receive.sent_size_ = announce.size;
  receive.hints_ = {announce.awaited != 0, announce.fresh != 0};
  const std::size_t wanted = receive.received_size();

  const bool attached = announce.source == wire::Source::kAttached ||
                        (!peer.channel && wanted <= reader.rest().size());
  if (attached) receive.buffer_.unpack(0, reader.get_raw(wanted));
  if (attached || wanted == 0) {
    peer.send_control(wire::Taken{.sender = announce.sender, .size = announce.size});
    receive.finish();
    return;
  }
  if (receive.truncated()) {
    peer.send_control(wire::Taken{.sender = announce.sender, .size = announce.size - wanted});
  }

  receive.stage_ = Request::Stage::kMoving;
  const wire::TransferId id = transfers_.add({&receive, &peer, wanted, announce.sender});
  const bool readable = announce.source == wire::Source::kExposed && receive.buffer_.contiguous();
  if (peer.channel) {
    const MutableBytes into{receive.buffer_.base, wanted};
    const bool reads = readable && reader_for(peer).start({id, announce.sender, into}, reader);
    return reads ? read_on(peer) : peer.send_control(pull_of(id, 0, wanted));
  }
  const ByteView head = reader.rest();
  if (readable && wants_single_copy(transfers_[id])) {
    return copy_within_host(id, announce.address, head);
  }
  wire::Pull pull = pull_of(id, head.size(), wanted - head.size());
  pull.way = transfers_[id].chosen.value_or(pull.way);
  if (pull.way == CopyWay::kPipelined) peer.awaited_on_trays += pull.size;
  peer.send_control(pull);
  take_head(id, head);
}

void RendezvousReceiver::take_head(wire::TransferId id, ByteView head) {
  if (head.empty()) return;
  place(*transfers_[id].request, 0, head);
  report_taken(id, head.size());
}

void RendezvousReceiver::place(const Request& receive, std::size_t offset, ByteView data) {
  if (receive.fusion_ == nullptr || !receive.fusion_->take(offset, data)) {
    receive.buffer_.unpack(offset, data);
  }
}

bool RendezvousReceiver::wants_single_copy(Transfer& transfer) {
  Peer& peer = *transfer.peer;
  if (!peer.memory.usable()) return false;
  const SendHints hints = transfer.request->hints_;
  const bool sender_can_pipeline =
      share_copies_ && (hints.awaited || peer.link.reader_is_waiting());
  if (!sender_can_pipeline || transfer.remaining > CopyChooser::kLargest) return true;
  transfer.chosen = peer.copies.choose(load_of(*transfer.request));
  transfer.start = loop_.now();
  return transfer.chosen == CopyWay::kSingle;
}

CopyChooser::Load RendezvousReceiver::load_of(const Request& receive) {
  return {receive.received_size(), receive.hints_.fresh, receive.fusion_ != nullptr};
}

StripedReader& RendezvousReceiver::reader_for(Peer& peer) {
  return readers_.try_emplace(peer.id, loop_, *peer.channel).first->second;
}

void RendezvousReceiver::on_lent(Peer& peer, const wire::Lent& lent) {
  if (peer.channel) reader_for(peer).on_lent(lent);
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
      peer.send_control(pull_of(fetch.transfer, offset, size));
    }
    for (const StripedReader::Source& source : fetch.sources) {
      if (source.bytes_read != 0)
        report_taken(fetch.transfer, source.bytes_read, source.loan.epoch);
    }
  }
  while (const std::optional<wire::Borrow> borrow = reader.next_borrow())
    peer.send_control(*borrow);
}

void RendezvousReceiver::copy_within_host(wire::TransferId id, std::uint64_t address,
                                          ByteView head) {
  Peer& peer = *transfers_[id].peer;
  const std::size_t size = transfers_[id].remaining;
  const bool shares = share_copies_ && size >= kSmallestShared;
  const std::size_t own = shares ? round_up((head.size() + size) / 2, kCacheLine) : size;
  wire::Pull offer = pull_of(id, own, size - own);
  if (shares) {
    offer.ticket = shm_.make_offer();
    offer.address = std::bit_cast<std::uint64_t>(transfers_[id].request->buffer_.base + own);
    peer.send_control(offer);
  }
  take_head(id, head);
  copy_range(id, address, head.size(), own - head.size());
  if (shares && shm_.withdraw_offer(offer.ticket)) copy_range(id, address, own, size - own);
}

void RendezvousReceiver::copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset,
                                    std::size_t size) {
  Transfer& transfer = transfers_[id];
  if (transfer.peer->memory.read(address + offset,
                                 {transfer.request->buffer_.base + offset, size})) {
    report_taken(id, size);
  } else {
    transfer.peer->send_control(pull_of(id, offset, size));
  }
}

void RendezvousReceiver::on_fragment(Peer& peer, const wire::Fragment& fragment, ByteView data) {
  const Request& receive = *transfers_.named_by(peer, fragment.receiver, data.size()).request;
  check_range(fragment.offset, data.size(), receive.received_size());
  place(receive, fragment.offset, data);
  peer.awaited_on_trays -= std::min(peer.awaited_on_trays, data.size());
  settle(fragment.receiver, data.size());
}

void RendezvousReceiver::on_written(Peer& peer, const wire::Written& written) {
  transfers_.named_by(peer, written.receiver, written.size);
  settle(written.receiver, written.size);
}

wire::Pull RendezvousReceiver::pull_of(wire::TransferId id, std::size_t offset, std::size_t size) {
  return {.sender = transfers_[id].remote, .receiver = id, .offset = offset, .size = size};
}

void RendezvousReceiver::report_taken(wire::TransferId id, std::size_t size, std::uint64_t epoch) {
  transfers_[id].peer->send_control(
      wire::Taken{.sender = transfers_[id].remote, .size = size, .epoch = epoch});
  settle(id, size);
}

void RendezvousReceiver::settle(wire::TransferId id, std::size_t size) {
  Transfer& transfer = transfers_[id];
  transfer.remaining -= size;
  if (transfer.remaining != 0) return;
  // So that every way is timed for the same work.
  if (transfer.request->fusion_ != nullptr) transfer.request->fusion_->finish();
  if (transfer.chosen) {
    transfer.peer->copies.record(*transfer.chosen, load_of(*transfer.request), transfer.start,
                                 loop_.now());
  }
  transfer.request->finish();
  transfers_.remove(id);
}

}  // namespace railmpi::engine
