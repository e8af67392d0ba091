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

// A fragment that starts `lead` bytes into its frame.
class HostCopy::FragmentWriter {
 public:
  FragmentWriter(wire::TransferId receiver, const datatype::Buffer& data, Piece piece,
                 std::size_t lead)
      : header_{.receiver = receiver, .offset = piece.offset}, data_(data), size_(piece.size) {
    // The data get the same place in a cache line as they had.
    const std::uintptr_t from =
        data.contiguous() ? std::bit_cast<std::uintptr_t>(data.base) + piece.offset : 0;
    header_.padding = static_cast<std::uint16_t>((from - lead - sizeof header_) % kCacheLine);
  }

  std::size_t size() const { return sizeof header_ + header_.padding + size_; }
  void write(std::byte* place, const Peer& peer, const Tunables& tunables) const {
    std::byte* const start = place + sizeof header_ + header_.padding;
    if (tunables.shm_copy == Tunables::kCopyPastCache && data_.contiguous()) {
      datatype::copy_past_cache(start, data_.base + header_.offset, size_);
      datatype::finish_copies_past_cache();
    } else {
      peer.pack(data_, header_.offset, {start, size_});
    }
    std::memcpy(place, &header_, sizeof header_);
  }

 private:
  wire::Fragment header_;
  const datatype::Buffer& data_;
  std::size_t size_;
};

// The first fragment shares the frame of the RTS. Its copy would otherwise wait until the line of
// that frame had come from the receiver's cache.
bool HostCopy::try_start_send(Peer& peer, RequestState& send) {
  const datatype::Buffer& data = send.buffer;
  const wire::Place source = place_of(data);
  const std::size_t fragment = fragment_size_for(peer, data);
  const std::size_t prefix =
      source.reach == Reach::kSharedHeap ? 0 : prefix_for(peer, data, fragment);
  const wire::HostRts extra{.address = source.address, .prefix = prefix};
  Piece piece = prefix == 0 ? Piece{data.size, 0} : Piece::last_of(data.size, fragment);
  const FragmentWriter first(wire::kPrefix, data, piece, wire::kHostRtsSize);
  const auto complete = [&](wire::Rts& rts, Transfer& /*transfer*/, MutableBytes room) {
    rts.exposed = source.reach;
    if (prefix != 0) first.write(room.data() + sizeof extra, peer, tunables_);
    std::memcpy(room.data(), &extra, sizeof extra);
  };
  if (!outgoing_.try_send_rts(peer, send, wire::ProtocolId::kHostCopy,
                              sizeof extra + (prefix == 0 ? 0 : first.size()), complete)) {
    return false;
  }
  // The receiver accounts for these bytes, since only it knows whether they were of use.
  while (piece.offset > data.size - prefix) {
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

std::size_t HostCopy::fragments_in_prefix(const Peer& peer, const datatype::Buffer& data) const {
  return parts_in(std::min(data.size, tunables_.shm_prefix), fragment_size_for(peer, data));
}

std::size_t HostCopy::prefix_for(Peer& peer, const datatype::Buffer& data,
                                 std::size_t fragment) const {
  // A small message comes this way only when its receiver is full.
  if (!peer.prefixes.to_it || data.size <= peer.eager_limit() ||
      tunables_.shm_copy == Tunables::kCopySingle)
    return 0;
  const std::size_t wanted = fragments_in_prefix(peer, data);
  const std::size_t count = peer.local()->room_for(wanted, fragment + transport::kLocalHeaderRoom);
  return count == 0 ? 0 : Piece::last_of(data.size, count * fragment).size;
}

// These bytes are promised, so they wait in a copy if the room has gone to another sender.
void HostCopy::send_fragment(Peer& peer, wire::TransferId receiver, const datatype::Buffer& data,
                             Piece piece) {
  const FragmentWriter fragment(receiver, data, piece, 0);
  const auto build = [&](std::byte* frame) { fragment.write(frame, peer, tunables_); };
  if (!peer.controls.empty() || !peer.try_send(fragment.size(), build))
    build(peer.controls.emplace_back(fragment.size()).data());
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
  const auto is_alone = [&] {
    return cts.swamped != 0 || ((!has_room || tunables_.shm_copy == Tunables::kCopySingle) &&
                                has_lost_patience(peer.full_since));
  };
  if (cts.exposed == Reach::kKernel && data.contiguous() && is_alone() && endpoint.can_copy()) {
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
