#pragma once

#include "transport/shm/bounce_buffers.hpp"
#include "transport/shm/shuttles.hpp"

namespace railmpi::transport::shm {

// Takes frames out of one ring, and out of the shuttles of its writer if it has only one.
class Reader {
 public:
  Reader() = default;
  Reader(Ring ring, Cursor start)
      : next_(&ring.cell_after(start)),
        awaited_stamp_(start.cells + 1),
        unfetched_stamp_(start.cells + 1),
        data_read_(start.data),
        ring_(ring) {}
  Reader(Ring ring, std::array<Cell*, 2> shuttles, ShuttleStamps stamps, HeldShuttles& held)
      : next_(&ring.cell_after({})),
        stamps_(stamps),
        shuttles_(shuttles),
        held_(&held),
        ring_(ring) {}

  [[gnu::always_inline]] bool has_cell() const {
    return next_->stamp.load(std::memory_order_acquire) == awaited_stamp_;
  }
  // This and drain<true>() are for a private ring.
  [[gnu::always_inline]] Cell* arrived_shuttle() const {
    if (has_arrived(shuttles_[0])) return shuttles_[0];
    return has_arrived(shuttles_[1]) ? shuttles_[1] : nullptr;
  }
  bool has_frame_outside(const Cell* shuttle) const {
    return has_cell() || (shuttles_[0] != shuttle && has_arrived(shuttles_[0])) ||
           (shuttles_[1] != shuttle && has_arrived(shuttles_[1]));
  }

  // For each idle poll, so that the data of a short frame come together with its cell.
  [[gnu::always_inline]] void fetch_next_data() const {
    if (next_data_ == nullptr) return;
    __builtin_prefetch(next_data_);
    __builtin_prefetch(next_data_ + kCacheLine);
  }

  // Passes frames to `deliver(sender, frame)` while there are any and it returns true, but for one
  // lap at most.
  template <bool kWithShuttles, typename Deliver>
  [[gnu::always_inline]] void drain(BounceBuffers& bounce_buffers, Deliver& deliver) {
    for (std::uint32_t left = kCellsPerRing; left != 0; --left) {
      // In this order, since a shuttle that left before the ring's cell is then sure to be seen.
      const bool is_in_ring = has_cell();
      Cell* const shuttle = kWithShuttles ? arrived_shuttle() : nullptr;
      if (is_in_ring) {
        if (awaited_stamp_ == unfetched_stamp_) fetch_ahead(bounce_buffers);
      } else if (shuttle == nullptr) {
        return;
      }
      if (!(shuttle != nullptr ? take_shuttle(*shuttle, bounce_buffers, deliver)
                               : take_cell(bounce_buffers, deliver))) {
        return;
      }
    }
  }

  // Only if has_cell(), and no shuttle comes first.
  template <typename Deliver>
  [[gnu::always_inline]] bool take_cell(BounceBuffers& bounce_buffers, Deliver& deliver) {
    const std::size_t size = next_->size;
    const bool is_bounced = size > kMaxFrameSize;
    const Cursor end = ring_.end_of_frame(position(), is_bounced ? 0 : size);
    const bool wants_more =
        is_bounced ? bounce_buffers.pass_on(*next_, deliver)
                   : deliver(next_->sender, ByteView(ring_.frame_before(end, size), size));
    ring_.released().store(end, std::memory_order_release);
    next_ = &ring_.cell_after(end);
    awaited_stamp_ = end.cells + 1;
    if (std::exchange(data_read_, end.data) != end.data)
      next_data_ = ring_.frame_before({0, end.data + std::uint32_t{kCacheLine}}, kCacheLine);
    return wants_more;
  }

  [[gnu::always_inline]] Cursor position() const { return {awaited_stamp_ - 1, data_read_}; }

 private:
  static constexpr std::uint32_t kFramesPerClearing = 1024;

  [[gnu::always_inline]] bool has_arrived(const Cell* shuttle) const {
    return shuttle->stamp.load(std::memory_order_acquire) == stamps_.next(awaited_stamp_);
  }

  // The frames of a burst would otherwise cost a cache miss each, one after the other.
  [[gnu::noinline]] void fetch_ahead(const BounceBuffers& bounce_buffers) {
    constexpr std::uint32_t kAhead = 4;
    if (awaited_stamp_ % kFramesPerClearing < kAhead && held_ != nullptr) held_->clear_stamps();
    const auto cell_at = [&](std::uint32_t ahead) -> const Cell& {
      return ring_.cell_after({awaited_stamp_ - 1 + ahead, 0});
    };
    for (std::uint32_t ahead = 1; ahead < 2 * kAhead; ++ahead) __builtin_prefetch(&cell_at(ahead));
    unfetched_stamp_ = awaited_stamp_ + kAhead;
    for (std::uint32_t ahead = 0; ahead < kAhead; ++ahead) {
      const Cell& cell = cell_at(ahead);
      if (cell.stamp.load(std::memory_order_acquire) != awaited_stamp_ + ahead) {
        unfetched_stamp_ = awaited_stamp_ + ahead;
        return;
      }
      if (cell.size != BounceReference::kSize) return;
      bounce_buffers.fetch_start(bounce_buffers.reference_in(cell));
    }
  }

  // The frame is copied, so that an answer from within `deliver` can take the same shuttle.
  template <typename Deliver>
  [[gnu::always_inline]] bool take_shuttle(Cell& shuttle, BounceBuffers& bounce_buffers,
                                           Deliver& deliver) {
    Cell copy;
    std::memcpy(static_cast<void*>(&copy), &shuttle, sizeof copy);
    stamps_.count();
    held_->keep(shuttle);
    if (stamps_.is_at_multiple_of(kFramesPerClearing)) [[unlikely]] {
      held_->clear_stamps();
    }
    if (!Cell::holds(copy.size)) return bounce_buffers.pass_on(copy, deliver);
    return deliver(copy.sender, ByteView(copy.frame.data(), copy.size));
  }

  const Cell* next_ = nullptr;
  std::uint32_t awaited_stamp_ = 1;
  // Of the first cell that fetch_ahead() has not covered.
  std::uint32_t unfetched_stamp_ = 1;
  ShuttleStamps stamps_;
  std::array<Cell*, 2> shuttles_{};
  HeldShuttles* held_ = nullptr;
  // Null until the ring has had data, since to prefetch from an untouched page is slow.
  const std::byte* next_data_ = nullptr;
  std::uint32_t data_read_ = 0;
  Ring ring_;
};

}  // namespace railmpi::transport::shm
