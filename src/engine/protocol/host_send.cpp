// The sender's side of HostCopy.
#include <algorithm>
#include <bit>

#include "datatype/pack/vector_copy.hpp"
#include "engine/protocol/host_copy.hpp"
#include "memory/shared_heap.hpp"

namespace railmpi::engine {
namespace {

using transport::Offers;
using Reach = wire::Place::Reach;

// Of a single copy. Between two, the rank hears from others.
constexpr std::size_t kWrittenPiece = 256 * kKiB;
constexpr std::size_t kShortestPacked = 16 * kKiB;

std::size_t parts_in(std::size_t whole, std::size_t part) { return (whole + part - 1) / part; }

}  // namespace

bool HostCopy::try_start_send(Peer& peer, RequestState& send) {
  const datatype::Buffer& data = send.buffer;
  const wire::Place source = place_of(data);
  const std::size_t fragment = fragment_size_for(peer, data);
  const std::size_t prefix = source.reach == Reach::kSharedHeap ? 0 : prefix_for(peer, data);
  const wire::HostRts extra{.address = source.address, .prefix = prefix};
  const auto complete = [&](wire::Rts& rts, Transfer& /*transfer*/, MutableBytes room) {
    rts.exposed = source.reach;
    std::memcpy(room.data(), &extra, sizeof extra);
  };
  if (!outgoing_.try_send_rts(peer, send, wire::ProtocolId::kHostCopy, sizeof extra, complete))
    return false;
  // The receiver accounts for these bytes, since only it knows whether they were of use.
  for (Piece piece{data.size, 0}; piece.offset > data.size - prefix;) {
    piece = Piece::last_of(piece.offset, fragment);
    send_fragment(peer, wire::kPrefix, data, piece);
  }
  return true;
}

// Each fragment costs a few cache misses, and the copy of a long one runs faster, so there are as
// few as can be. They are of one length, since the lines of a bounce buffer are warm only as far as
// its last frame went. Data with gaps take longer to pack, and the receiver must not idle for that
// long.
std::size_t HostCopy::fragment_size_for(const Peer& peer, const datatype::Buffer& data) {
  std::size_t most = peer.endpoint().fragment_size;
  if (!data.contiguous()) most = std::min(most, std::max(data.size / 8, kShortestPacked));
  const std::size_t units = std::max<std::size_t>(parts_in(data.size, Offers::kUnit), 1);
  return parts_in(units, parts_in(units, most / Offers::kUnit)) * Offers::kUnit;
}

std::size_t HostCopy::prefix_for(Peer& peer, const datatype::Buffer& data) const {
  if (!peer.prefixes.to_it || peer.throttles_us || tunables_.shm_copy == Tunables::kCopySingle)
    return 0;
  const std::size_t fragment = fragment_size_for(peer, data);
  const std::size_t wanted = parts_in(std::min(data.size, tunables_.shm_prefix), fragment);
  const std::size_t count = peer.local()->room_for(wanted, fragment + transport::kLocalHeaderRoom);
  return count == 0 ? 0 : Piece::last_of(data.size, count * fragment).size;
}

// These bytes are promised, so they wait in a copy if the room has gone to another sender.
void HostCopy::send_fragment(Peer& peer, wire::TransferId receiver, const datatype::Buffer& data,
                             Piece piece) {
  wire::Fragment header{.receiver = receiver, .offset = piece.offset};
  // The data get the same place in a cache line as they had.
  const std::uintptr_t from =
      data.contiguous() ? std::bit_cast<std::uintptr_t>(data.base) + piece.offset : 0;
  header.padding = static_cast<std::uint16_t>((from - sizeof header) % kCacheLine);
  const std::size_t start = sizeof header + header.padding;
  const auto build = [&](std::byte* frame) {
    if (tunables_.shm_copy == Tunables::kCopyPastCache && data.contiguous()) {
      datatype::copy_past_cache(frame + start, data.base + piece.offset, piece.size);
      datatype::finish_copies_past_cache();
    } else {
      peer.pack(data, piece.offset, {frame + start, piece.size});
    }
    std::memcpy(frame, &header, sizeof header);
  };
  if (!peer.controls.empty() || !peer.try_send(start + piece.size, build))
    build(peer.controls.emplace_back(start + piece.size).data());
}

HostCopy::Piece HostCopy::claim(Peer& peer, wire::Cts& cts, std::size_t most) {
  if (cts.ticket == 0) {
    const Piece piece = Piece::last_of(cts.size, most);
    cts.size = piece.offset;
    return {cts.offset + piece.offset, piece.size};
  }
  const Piece piece = peer.local()->offers().claim(cts.ticket, cts.size, most);
  if (piece.offset == 0) cts.size = 0;
  return {cts.offset + piece.offset, piece.size};
}

bool HostCopy::try_send_piece(Peer& peer, wire::Cts& cts) {
  transport::LocalEndpoint& endpoint = *peer.local();
  // The send may then be over, and its number another's.
  if (cts.ticket != 0 && endpoint.offers().is_spent(cts.ticket, cts.size)) {
    cts.size = 0;
    return true;
  }
  const datatype::Buffer& data =
      outgoing_.transfers().named_by(peer, cts.sender, 0).request->buffer;
  if (cts.exposed == Reach::kSharedHeap) {
    write_piece(peer, cts, data);
    return true;
  }

  const std::size_t fragment = fragment_size_for(peer, data);
  const bool has_room = endpoint.room_for(1, fragment + transport::kLocalHeaderRoom) != 0;
  if ((!has_room || tunables_.shm_copy == Tunables::kCopySingle) && cts.exposed == Reach::kKernel &&
      data.contiguous() && has_lost_patience(peer.full_since) && endpoint.can_copy()) {
    write_piece(peer, cts, data);
    return true;
  }
  if (!has_room) return false;
  peer.full_since.reset();
  const Piece piece = claim(peer, cts, fragment);
  if (piece.size == 0) return true;
  send_fragment(peer, cts.receiver, data, piece);
  outgoing_.settle(peer, cts.sender, piece.size);
  return true;
}

void HostCopy::write_piece(Peer& peer, wire::Cts& cts, const datatype::Buffer& data) {
  const Piece piece = claim(peer, cts, kWrittenPiece);
  if (piece.size == 0) return;
  const std::uint64_t to = cts.address + piece.offset;
  bool is_copied = false;
  if (cts.exposed == Reach::kKernel) {
    is_copied = peer.local()->copy_to(to, {data.base + piece.offset, piece.size});
  } else if (const auto memory = heap_->map(to, piece.size)) {
    datatype::pack_frame(data, piece.offset, {memory.get(), piece.size});
    is_copied = true;
  }
  if (is_copied) {
    peer.send_control(wire::Written{.receiver = cts.receiver, .size = piece.size});
    outgoing_.settle(peer, cts.sender, piece.size);
  } else {
    cts.exposed = Reach::kHidden;
    peer.cts_queue.push_back({.sender = cts.sender,
                              .receiver = cts.receiver,
                              .offset = piece.offset,
                              .size = piece.size});
  }
}

}  // namespace railmpi::engine
