#include "transport/shm/link.hpp"

namespace railmpi::transport::shm {
namespace {

// A sender is busy when it wrote this many of the queue's last kCellsPerRing frames. A wide
// all-to-all thus leaves the rings to the neighbours that come later.
constexpr std::uint32_t kBusyStreak = 16;

}  // namespace

std::byte* Link::reserve_in_queue(std::size_t size) {
  if (streak_ >= kBusyStreak && move_to_private_ring()) return reserve_in_ring(size);

  Cursor start = ring_->claimed.load(std::memory_order_relaxed);
  // After a long pause the counts may have wrapped, and an old view would look recent.
  if (start.cells != end_.cells) released_ = ring_->released.load(std::memory_order_acquire);
  do {
    if (!has_room_until(start.after(size))) return nullptr;
  } while (
      !ring_->claimed.compare_exchange_weak(start, start.after(size), std::memory_order_relaxed));
  end_ = start.after(size);

  if (streak_ < kBusyStreak && end_.cells - streak_start_ > kCellsPerRing) {
    streak_start_ = end_.cells;
    streak_ = 0;
  }
  ++streak_;
  return ring_->frame_before(end_, size);
}

bool Link::move_to_private_ring() {
  if (inbox_->rings_taken.load(std::memory_order_relaxed) >= kPrivateRings) {
    streak_ = 0;
    return false;
  }
  // Frames in the ring could overtake those of ours that are still in the queue.
  const std::uint32_t unread = end_.cells - ring_->released.load(std::memory_order_acquire).cells;
  if (unread != 0 && unread <= kCellsPerRing) return false;

  const std::uint32_t index = inbox_->rings_taken.fetch_add(1, std::memory_order_relaxed);
  if (index >= kPrivateRings) return false;
  ring_ = &inbox_->rings[index];
  ring_is_private_ = true;
  end_ = released_ = {};
  return true;
}

void Link::wake_reader() {
  if (inbox_->asleep.exchange(false, std::memory_order_acquire)) {
    doorbell_->ring(inbox_->owner.doorbell);
  }
}

}  // namespace railmpi::transport::shm
