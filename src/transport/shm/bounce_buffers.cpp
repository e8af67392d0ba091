#include "transport/shm/bounce_buffers.hpp"

namespace railmpi::transport::shm {

ByteView TrayRack::open(const Cell& cell) const {
  const auto notice = ByteReader(cell.frame).get<TrayNotice>();
  const std::size_t offset =
      static_cast<std::size_t>(cell.frame.data() - memory_.data()) + notice.distance;
  if (cell.size != TrayNotice::kSize || notice.frame_size > Tray::kCapacity ||
      offset > memory_.size() - sizeof(Tray) || offset % alignof(Tray) != 0) {
    fail(ErrorClass::kIntern, "shared memory is damaged: a frame claims {} bytes", cell.size);
  }
  return memory_.subspan(offset, notice.frame_size);
}

void TrayRack::keep(std::size_t sender, ByteView frame) {
  stack_for(sender).push_back(reinterpret_cast<Tray*>(const_cast<std::byte*>(frame.data())));
}

}  // namespace railmpi::transport::shm
