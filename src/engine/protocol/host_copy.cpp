#include "engine/protocol/host_copy.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::engine {
namespace {

CopyChooser::Load load_of(const RequestState& receive) {
  return {receive.received_size(), receive.hints.fresh, receive.sink != nullptr};
}

transport::LocalEndpoint& local_endpoint(const Peer& peer) {
  if (peer.local() == nullptr) {
    fail(ErrorClass::kIntern, "rank {} is on another host, but asks for a copy within one",
         peer.id);
  }
  return *peer.local();
}

}  // namespace

bool HostCopy::try_start_send(Peer& peer, RequestState& send) {
  const datatype::Buffer& data = send.buffer;
  const bool brings_prefix =
      !peer.throttles_us &&
      pair_with(peer).wants_prefixes[wire::load_class(data.size, send.hints.fresh)];
  // A sender that will not wait gains only from a prefix that is the whole message.
  const std::size_t prefix =
      brings_prefix ? peer.local()->room_for_prefix(data.size, !send.hints.awaited) : 0;
  const auto complete = [&](wire::Rts& rts, Transfer& /*transfer*/, MutableBytes /*room*/) {
    rts.prefix = static_cast<std::uint32_t>(prefix);
    if (!data.contiguous() || data.size < tunables_.zero_copy_from) return;
    rts.exposed = 1;
    rts.address = std::bit_cast<std::uint64_t>(data.base);
  };
  if (!outgoing_.try_send_rts(peer, send, wire::ProtocolId::kHostCopy, 0, complete)) return false;
  send_prefix(peer, data, prefix);
  return true;
}

// The receiver accounts for these bytes, since only it knows whether they were of use.
void HostCopy::send_prefix(Peer& peer, const datatype::Buffer& data, std::size_t size) {
  for (std::size_t offset = 0; offset < size;) {
    const std::size_t sent =
        peer.try_send_fragment({.receiver = wire::kPrefix, .offset = offset}, data, size - offset,
                               transport::Fragment::Copy::kEagerPrefix);
    if (sent == 0) fail(ErrorClass::kIntern, "the room for a prefix to rank {} is gone", peer.id);
    offset += sent;
  }
}

void HostCopy::start_receive(Match& match) {
  auto& [receive, peer, rts, rest] = match;
  transport::LocalEndpoint& endpoint = local_endpoint(peer);
  Pair& pair = pair_with(peer);
  const std::size_t size = receive.received_size();
  const std::size_t prefix = size < rts.size ? 0 : std::min<std::size_t>(rts.prefix, size);
  const wire::TransferId id = incoming_.begin(receive, peer, rts);
  const CopyWay way =
      match.can_read() ? choose_way(incoming_.transfers()[id], pair) : CopyWay::kPipelined;

  auto asked = pair.brings_prefixes[wire::load_class(rts.size, rts.fresh != 0)];
  if (asked != (way == CopyWay::kPipelined)) {
    asked.flip();
    peer.send_control(wire::WantPrefix{.classes = pair.brings_prefixes.to_ullong()});
  }
  if (prefix != 0) {
    pair.prefix_for = id;
    endpoint.expect_fragments(prefix);
    // The sender does not look at this before the prefix has left.
    peer.send_control(wire::Fin{.sender = rts.sender, .size = prefix});
  }
  if (prefix == size) return;
  if (way == CopyWay::kSingle) return copy_once(id, rts.address, prefix);
  wire::Cts cts = incoming_.cts_for(id, prefix, size - prefix);
  cts.way = way;
  if (way == CopyWay::kPipelined) endpoint.expect_fragments(cts.size);
  peer.send_control(cts);
}

CopyWay HostCopy::choose_way(Transfer& transfer, Pair& pair) {
  transport::LocalEndpoint& endpoint = *transfer.peer->local();
  const auto forced = static_cast<CopyWay>(tunables_.shm_copy - 1);
  if (tunables_.shm_copy != 0 && forced != CopyWay::kSingle) return forced;
  if (!endpoint.can_copy()) return CopyWay::kPipelined;
  const bool sender_can_pipeline =
      senders_can_help_ && (transfer.request->hints.awaited || endpoint.peer_is_polling());
  if (tunables_.shm_copy != 0 || !sender_can_pipeline) return CopyWay::kSingle;
  transfer.observer = this;
  return transfer.way = pair.chooser.begin(load_of(*transfer.request), loop_.now());
}

void HostCopy::on_received(const Transfer& transfer) {
  pair_with(*transfer.peer).chooser.end(transfer.way, load_of(*transfer.request), loop_.now());
}

void HostCopy::copy_once(wire::TransferId id, std::uint64_t address, std::size_t from) {
  const Transfer& transfer = incoming_.transfers()[id];
  Peer& peer = *transfer.peer;
  const std::size_t size = transfer.remaining;
  const bool splits = senders_can_help_ && size - from >= tunables_.shm_split_from;
  const std::size_t own = splits ? round_up((from + size) / 2, kCacheLine) : size;
  wire::Cts offer = incoming_.cts_for(id, own, size - own);
  if (splits) {
    offer.ticket = peer.local()->make_offer();
    offer.address = std::bit_cast<std::uint64_t>(transfer.request->buffer.base + own);
    peer.send_control(offer);
  }
  copy_range(id, address, from, own - from);
  if (splits && peer.local()->withdraw_offer(offer.ticket))
    copy_range(id, address, own, size - own);
}

void HostCopy::copy_range(wire::TransferId id, std::uint64_t address, std::size_t offset,
                          std::size_t size) {
  const Transfer& transfer = incoming_.transfers()[id];
  if (transfer.peer->local()->copy_from(address + offset,
                                        {transfer.request->buffer.base + offset, size})) {
    incoming_.send_fin(id, size);
  } else {
    ask_for_fragments(id, offset, size);
  }
}

bool HostCopy::on_offer(Peer& peer, const RequestState& send, const wire::Cts& offer) {
  transport::LocalEndpoint& endpoint = local_endpoint(peer);
  // An offer that is not accepted is the receiver's again.
  if (!send.buffer.contiguous() || !endpoint.can_copy() || !endpoint.accept_offer(offer.ticket))
    return true;
  if (!endpoint.copy_to(offer.address, {send.buffer.base + offer.offset, offer.size})) return false;
  peer.send_control(wire::Written{.receiver = offer.receiver, .size = offer.size});
  outgoing_.settle(peer, offer.sender, offer.size);
  return true;
}

void HostCopy::on_written(Peer& peer, const wire::Written& written) {
  local_endpoint(peer);
  incoming_.transfers().named_by(peer, written.receiver, written.size);
  incoming_.settle(written.receiver, written.size);
}

void HostCopy::on_want_prefix(Peer& peer, const wire::WantPrefix& wanted) {
  local_endpoint(peer).keep_room_for_prefix(wanted.classes != 0);
  pair_with(peer).wants_prefixes = wanted.classes;
}

}  // namespace railmpi::engine
