#include "transport/shm/bounce_buffers.hpp"

#include <algorithm>

#include "base/assert.hpp"

namespace railmpi::transport::shm {

ByteView BounceBuffers::open(const Cell& cell) const {
  const auto reference = ByteReader(cell.frame).get<BounceReference>();
  const std::size_t offset =
      static_cast<std::size_t>(cell.frame.data() - memory_.data()) + reference.distance;
  if (cell.size != BounceReference::kSize || reference.frame_size > BounceBuffer::kCapacity ||
      offset > memory_.size() - sizeof(BounceBuffer) || offset % alignof(BounceBuffer) != 0) {
    fail(ErrorClass::kIntern, "shared memory is damaged: a frame claims {} bytes", cell.size);
  }
  return memory_.subspan(offset, reference.frame_size);
}

void BounceBuffers::keep(std::size_t sender, ByteView frame) {
  auto* buffer = reinterpret_cast<BounceBuffer*>(const_cast<std::byte*>(frame.data()));
  RAILMPI_AUDIT(std::ranges::count(stack_for(sender), buffer) == 0);
  stack_for(sender).push_back(buffer);
}

}  // namespace railmpi::transport::shm
