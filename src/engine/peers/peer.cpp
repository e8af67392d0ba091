#include "engine/peers/peer.hpp"

#include "datatype/pack/vector_copy.hpp"

namespace railmpi::engine {

bool Peer::try_send_eager(Envelope envelope, const datatype::Buffer& data) {
  const std::size_t frame_size = sizeof(wire::Eager) + data.size;
  std::byte* frame = reserve(frame_size);
  if (frame == nullptr) return false;
  wire::build(frame, wire::Eager(envelope), data, 0, data.size);
  commit(frame_size);
  count_message(data.size);
  return true;
}

bool Peer::try_send_fragment(const wire::Fragment& header, const datatype::Buffer& data,
                             std::size_t size, CopyWay way) {
  if (channel) {
    std::byte* frame = channel->reserve(sizeof header + size);
    if (frame == nullptr) return false;
    wire::build(frame, header, data, header.offset, size);
    channel->commit_fragment();
    return true;
  }
  // In an exchange it is faster to wait for the next bounce buffer than to use the ring.
  const bool bounce_buffer_will_come = awaited_on_bounce_buffers != 0 && link.has_private_ring();
  const bool has_bounce_buffer = header.receiver == wire::kPrefix || uses_bounce_buffer(way);
  if (way == CopyWay::kPipelined && !has_bounce_buffer && bounce_buffer_will_come) return false;
  const bool on_bounce_buffer = has_bounce_buffer && size <= kLargestOnBounceBuffer;
  std::byte* frame =
      on_bounce_buffer ? link.reserve(kCacheLine + size) : link.reserve_bulk(kCacheLine + size);
  if (frame == nullptr) return false;
  if (way == CopyWay::kPastCache && data.contiguous()) {
    std::array<std::byte, kCacheLine> line{};
    std::memcpy(line.data(), &header, sizeof header);
    datatype::copy_past_cache(frame, line.data(), line.size());
    datatype::copy_past_cache(frame + kCacheLine, data.base + header.offset, size);
    datatype::finish_copies_past_cache();
  } else {
    std::memcpy(frame, &header, sizeof header);
    data.pack(header.offset, {frame + kCacheLine, size});
  }
  on_bounce_buffer ? link.commit(kCacheLine + size) : link.commit_bulk(kCacheLine + size);
  return true;
}

bool Peer::try_send_control(ByteView frame) {
  std::byte* room = reserve(frame.size());
  if (room == nullptr) return false;
  std::memcpy(room, frame.data(), frame.size());
  commit(frame.size());
  return true;
}

void Peer::send_or_queue(ByteView frame) {
  if (!controls.empty() || !try_send_control(frame)) {
    controls.emplace_back(frame.begin(), frame.end());
  }
}

}  // namespace railmpi::engine
