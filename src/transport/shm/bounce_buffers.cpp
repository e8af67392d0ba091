#include "transport/shm/bounce_buffers.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::transport::shm {

void BounceBuffers::fail_for_damage(const Cell& cell) {
  fail(ErrorClass::kIntern, "shared memory is damaged: a frame claims {} bytes", cell.size);
}

void BounceBuffers::take_own(BounceSet::Mask which) {
  RAILMPI_ASSERT(count_ == 0);
  for (; which != 0; which &= which - 1) {
    stack_[count_++] =
        static_cast<std::uint32_t>(self_ * BounceSet::kCount + std::countr_zero(which));
  }
  cold_ = count_;
}

void BounceBuffers::take_back() {
  std::atomic<BounceSet::Mask>& returned = inboxes_[self_].bounce_set.returned;
  if (returned.load(std::memory_order_relaxed) != 0)
    take_own(returned.exchange(0, std::memory_order_acquire));
}

// The warmest go, since in a stream they are the sender's. Several go at once, which then costs one
// cache miss.
void BounceBuffers::send_some_home() {
  constexpr std::uint32_t kBatch = 8;
  BounceSet::Mask batch = 0;
  for (std::uint32_t left = kBatch; left-- != 0;) {
    const std::uint32_t number = stack_[--count_];
    batch |= BounceSet::Mask{1} << number % BounceSet::kCount;
    if (left == 0 || &home_of(stack_[count_ - 1]) != &home_of(number))
      home_of(number).returned.fetch_or(std::exchange(batch, 0), std::memory_order_release);
  }
  cold_ = std::min(cold_, count_);
}

}  // namespace railmpi::transport::shm
