#pragma once

#include "transport/shm/bounce_buffers.hpp"
#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

// Takes frames out of one ring.
class Reader {
 public:
  Reader() = default;
  explicit Reader(Ring ring) : next_(&ring.cell_after({})), ring_(ring) {}

  [[gnu::always_inline]] bool ready() const {
    return next_->stamp.load(std::memory_order_acquire) == awaited_stamp_;
  }

  // Passes frames to `deliver(sender, frame)` while there are any and it returns true, but for one
  // lap at most. Needs ready().
  template <typename Deliver>
  [[gnu::always_inline]] void drain(BounceBuffers& bounce_buffers, Deliver& deliver) {
    Cursor end{awaited_stamp_ - 1, data_read_};
    for (std::uint32_t left = kCellsPerRing; left != 0; --left) {
      const std::size_t size = next_->size;
      const bool on_bounce_buffer = size > kMaxFrameSize;
      end = ring_.end_of_frame(end, on_bounce_buffer ? sizeof(BounceReference) : size);
      ByteView frame;
      if (on_bounce_buffer) [[unlikely]] {
        frame = bounce_buffers.open(*next_);
      } else {
        frame = {ring_.frame_before(end, size), size};
      }
      const bool wants_more = deliver(next_->sender, frame);
      if (on_bounce_buffer) [[unlikely]] {
        bounce_buffers.keep(next_->sender, frame);
      }
      ring_.released().store(end, std::memory_order_release);
      next_ = &ring_.cell_after(end);
      awaited_stamp_ = end.cells + 1;
      data_read_ = end.data;
      if (!wants_more || !ready()) break;
    }
  }

 private:
  const Cell* next_ = nullptr;
  std::uint32_t awaited_stamp_ = 1;
  std::uint32_t data_read_ = 0;
  Ring ring_;
};

}  // namespace railmpi::transport::shm
