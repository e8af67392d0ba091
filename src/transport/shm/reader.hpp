#pragma once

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
  [[gnu::always_inline]] void drain(Deliver& deliver) {
    Cursor end{awaited_stamp_ - 1, data_read_};
    for (std::uint32_t left = kCellsPerRing; left != 0; --left) {
      const std::size_t size = next_->size;
      if (size > kMaxFrameSize) [[unlikely]] {
        fail(ErrorClass::kIntern, "shared memory is damaged: a frame claims {} bytes", size);
      }
      end = ring_.end_of_frame(end, size);
      const bool wants_more = deliver(next_->sender, {ring_.frame_before(end, size), size});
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
