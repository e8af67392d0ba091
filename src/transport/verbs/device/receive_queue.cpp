#include "transport/verbs/device/receive_queue.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::transport::verbs {

ReceiveQueue::ReceiveQueue(Device& device, std::size_t buffer_size, std::size_t wanted_depth,
                           std::size_t spill_size)
    : buffer_size_(buffer_size) {
  allocate(device, wanted_depth, spill_size);
  const int piece_count = spill_size == 0 ? 1 : 2;
  ibv_srq_init_attr wish{};
  wish.attr.max_wr = depth_;
  wish.attr.max_sge = piece_count;
  const auto create = [&] { return ibv_create_srq(&device.domain(), &wish); };
  queue_ = created(device.registry().make_locked<OwnedSrq>(depth_ * kCacheLine, create),
                   "create a shared receive queue");

  // Both are powers of two, so the loop below leaves no buffer waiting.
  batch_size_ = std::clamp<std::size_t>(depth_ / 8, 1, kLargestBatch);
  for (std::size_t i = 0; i < batch_size_; ++i) {
    pieces_[i][0] = {0, static_cast<std::uint32_t>(buffer_size_), registration_->lkey};
    pieces_[i][1] = {address_of(buffer(depth_)), static_cast<std::uint32_t>(spill_size),
                     registration_->lkey};
    requests_[i].next = i + 1 < batch_size_ ? &requests_[i + 1] : nullptr;
    requests_[i].sg_list = pieces_[i].data();
    requests_[i].num_sge = piece_count;
  }
  for (std::size_t i = 0; i < depth_; ++i) release(kReceiveBit | i);
}

void ReceiveQueue::allocate(Device& device, std::size_t wanted_depth, std::size_t spill_size) {
  // Most of a small limit is left to the frames, other ports and the program's buffers.
  const std::size_t affordable = device.registry().memlock_limit() / 6 / buffer_size_;
  depth_ = std::bit_floor(std::min({wanted_depth, std::max(affordable, kLeastDepth),
                                    static_cast<std::size_t>(device.limits().max_srq_wr)}));
  for (;; depth_ /= 2) {
    memory_ = Mapping::anonymous(depth_ * buffer_size_ + spill_size);
    try {
      registration_ =
          device.registry().pin(device.domain(), memory_.bytes(), IBV_ACCESS_LOCAL_WRITE);
      return;
    } catch (const Error&) {
      if (depth_ <= kLeastDepth) throw;
    }
  }
}

void ReceiveQueue::post_released() {
  // There is always room, so this fails only with the device, which reports that itself.
  ibv_recv_wr* refused = nullptr;
  ibv_post_srq_recv(queue_.get(), requests_.data(), &refused);
  released_ = 0;
}

}  // namespace railmpi::transport::verbs
