#include "launcher/frames.hpp"

namespace railmpi::launcher {

void FrameReader::add(ByteView bytes) {
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(used_));
  used_ = 0;
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

std::optional<Frame> FrameReader::next(std::size_t largest) {
  ByteReader reader(ByteView(buffer_).subspan(used_));
  if (reader.rest().size() < sizeof(bootstrap::FrameHeader)) return std::nullopt;
  const auto header = reader.get<bootstrap::FrameHeader>();
  if (header.size > largest) fail("a message of {} bytes is too long", header.size);
  if (reader.rest().size() < header.size) return std::nullopt;
  used_ += sizeof header + header.size;
  return Frame{header.kind, reader.get_raw(header.size)};
}

}  // namespace railmpi::launcher
