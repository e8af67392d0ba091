#include "transport/shm/sender.hpp"

namespace railmpi::transport::shm {
namespace {

// A sender is busy when it wrote this many of the queue's last kCellsPerRing frames. A wide
// all-to-all thus leaves the rings to the neighbours that come later.
constexpr std::uint32_t kBusyStreak = 16;

}  // namespace

std::byte* Sender::reserve_in_queue(std::size_t size) {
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

std::byte* Sender::reserve_bounce_buffer() {
  reference_ = ordered_.reserve_alone(sizeof(BounceReference));
  return reference_ == nullptr ? nullptr : bounce_buffers_->back()->frame.data();
}

// The cell is written all at once, since the reader keeps taking its line.
void Sender::commit_bounce_buffer(std::size_t size) {
  RAILMPI_ASSERT(!bounce_buffers_->empty() && size <= BounceBuffer::kCapacity);
  const BounceReference reference{bounce_buffers_->back()->frame.data() - reference_, size};
  bounce_buffers_->pop_back();
  std::memcpy(std::exchange(reference_, nullptr), &reference, sizeof reference);
  ordered_.commit(sender_, BounceReference::kSize);
}

bool Sender::move_to_private_ring() {
  if (inbox_->rings_taken.load(std::memory_order_relaxed) >= kPrivateRings) {
    streak_ = 0;
    return false;
  }
  // Frames in the ring could overtake those of ours that are still in the queue.
  if (!ordered_.all_read()) return false;

  const std::uint32_t index = inbox_->rings_taken.fetch_add(1, std::memory_order_relaxed);
  if (index >= kPrivateRings) return false;
  ordered_ = Writer(Ring(inbox_->rings[index]));
  for (BounceBuffer& bounce_buffer : inbox_->bounce_buffers[index])
    bounce_buffers_->insert(bounce_buffers_->begin(), &bounce_buffer);
  has_private_ring_ = true;
  return true;
}

void Sender::wake_service_thread() const {
  if (doorbell_ != nullptr) doorbell_->ring(inbox_->owner.service_bell);
}

void Sender::wake_reader() {
  if (inbox_->asleep.exchange(false, std::memory_order_acquire)) {
    doorbell_->ring(inbox_->owner.doorbell);
  }
}

}  // namespace railmpi::transport::shm
