#include "engine/peer.hpp"

namespace railmpi::engine {

bool Peer::try_send_fragment(const wire::Fragment& header, const datatype::Buffer& data,
                             std::size_t size) {
  const std::size_t frame_size = sizeof header + size;
  std::byte* frame = channel ? channel->reserve(frame_size) : link.reserve_bulk(frame_size);
  if (frame == nullptr) return false;
  wire::build(frame, header, data, header.offset, size);
  if (channel) {
    channel->commit_fragment();
  } else {
    link.commit_bulk(frame_size);
  }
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
