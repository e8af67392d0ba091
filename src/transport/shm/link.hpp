#pragma once

#include <cstdint>

#include "transport/shm/inbox.hpp"

namespace railmpi::transport::shm {

// Writes frames into one inbox: through its shared queue at first, and through a private ring once
// this sender proves busy and one is free.
class Link {
 public:
  Link() = default;
  Link(Inbox& inbox, std::uint16_t sender, const Doorbell* doorbell)
      : inbox_(&inbox), ring_(&inbox.queue), doorbell_(doorbell), sender_(sender) {}

  // Room for a frame, or null while the inbox is full. commit() must follow at once.
  [[gnu::always_inline]] std::byte* reserve(std::size_t size) {
    if (!ring_is_private_) [[unlikely]] {
      return reserve_in_queue(size);
    }
    return reserve_in_ring(size);
  }

  [[gnu::always_inline]] void commit(std::size_t size) {
    Cell& cell = ring_->cell_before(end_);
    cell.sender = sender_;
    cell.size = static_cast<std::uint16_t>(size);
    cell.stamp.store(end_.cells, std::memory_order_release);
    // No fence, so this may miss a reader that is just falling asleep: see Transport::arm().
    if (inbox_->asleep.load(std::memory_order_relaxed)) [[unlikely]] {
      wake_reader();
    }
  }

  bool has_private_ring() const { return ring_is_private_; }

 private:
  [[gnu::always_inline]] std::byte* reserve_in_ring(std::size_t size) {
    const Cursor end = end_.after(size);
    if (!has_room_until(end)) [[unlikely]] {
      return nullptr;
    }
    end_ = end;
    return ring_->frame_before(end, size);
  }

  // Looks at the reader's cache line only when the last look does not suffice.
  [[gnu::always_inline]] bool has_room_until(Cursor end) {
    if (end.within_a_lap_of(released_)) [[likely]] {
      return true;
    }
    released_ = ring_->released.load(std::memory_order_acquire);
    return end.within_a_lap_of(released_);
  }

  std::byte* reserve_in_queue(std::size_t size);
  bool move_to_private_ring();
  void wake_reader();

  Inbox* inbox_ = nullptr;
  Ring* ring_ = nullptr;
  const Doorbell* doorbell_ = nullptr;
  Cursor end_;  // of the last frame reserved
  Cursor released_;
  std::uint16_t sender_ = 0;
  bool ring_is_private_ = false;
  // The frames sent since the queue's count of cells was `streak_start_`.
  std::uint32_t streak_ = 0;
  std::uint32_t streak_start_ = 0;
};

}  // namespace railmpi::transport::shm
