#include "transport/shm/sender.hpp"

namespace railmpi::transport::shm {
namespace {

// A sender is busy when it wrote this many of the queue's last kCellsPerRing frames. A wide
// all-to-all thus leaves the rings to the neighbours that come later.
constexpr std::uint32_t kBusyStreak = 16;

}  // namespace

std::byte* Link::reserve_in_queue(std::size_t size) {
  if (streak_ >= kBusyStreak && move_to_private_ring()) return ordered_.reserve_alone(size);
  std::byte* frame = ordered_.reserve_among_others(size);
  if (frame == nullptr || streak_ >= kBusyStreak) return frame;
  if (ordered_.position() - streak_start_ > kCellsPerRing) {
    streak_start_ = ordered_.position();
    streak_ = 0;
  }
  ++streak_;
  return frame;
}

std::byte* Link::reserve_tray() {
  notice_ = ordered_.reserve_alone(sizeof(TrayNotice));
  return notice_ == nullptr ? nullptr : trays_->back()->frame.data();
}

// The cell is written all at once, since the reader keeps taking its line.
void Link::commit_tray(std::size_t size) {
  const TrayNotice notice{trays_->back()->frame.data() - notice_, size};
  trays_->pop_back();
  std::memcpy(std::exchange(notice_, nullptr), &notice, sizeof notice);
  ordered_.commit(sender_, TrayNotice::kSize);
}

bool Link::move_to_private_ring() {
  if (inbox_->rings_taken.load(std::memory_order_relaxed) >= kPrivateRings) {
    streak_ = 0;
    return false;
  }
  // Frames in the ring could overtake those of ours that are still in the queue.
  if (!ordered_.all_read()) return false;

  const std::uint32_t index = inbox_->rings_taken.fetch_add(1, std::memory_order_relaxed);
  if (index >= kPrivateRings) return false;
  ordered_ = Writer(Ring(inbox_->rings[index]));
  for (Tray& tray : inbox_->trays[index]) trays_->insert(trays_->begin(), &tray);
  has_private_ring_ = true;
  return true;
}

void Link::wake_service_thread() const {
  if (doorbell_ != nullptr) doorbell_->ring(inbox_->owner.service_bell);
}

void Link::wake_reader() {
  if (inbox_->asleep.exchange(false, std::memory_order_acquire)) {
    doorbell_->ring(inbox_->owner.doorbell);
  }
}

}  // namespace railmpi::transport::shm
