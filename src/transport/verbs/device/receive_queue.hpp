// A shared receive queue with its buffers, so that a peer costs no receive memory of its own.
#pragma once

#include "transport/verbs/device/completion_queue.hpp"

namespace railmpi::transport::verbs {

class ReceiveQueue : NonCopyable {
 public:
  static constexpr std::size_t kLeastDepth = 8;

  // Has fewer buffers than `wanted_depth` where the device or the memlock limit demands it. A
  // message longer than its buffer halts the queue pair, unless the excess fits `spill_size` bytes
  // that all buffers share and nobody reads.
  ReceiveQueue(Device& device, std::size_t buffer_size, std::size_t wanted_depth,
               std::size_t spill_size = 0);

  ibv_srq* get() const { return queue_.get(); }
  std::size_t depth() const { return depth_; }

  ByteView contents(const ibv_wc& completion) const {
    return {buffer(completion.wr_id), completion.byte_len};
  }

  // Buffers go back to the adapter in batches, which spreads the cost of the doorbell.
  void release(std::uint64_t id) {
    pieces_[released_][0].addr = address_of(buffer(id));
    requests_[released_].wr_id = id;
    if (++released_ == batch_size_) post_released();
  }

 private:
  static constexpr std::size_t kLargestBatch = 16;

  const std::byte* buffer(std::uint64_t id) const {
    return memory_.data() + (id & ~kReceiveBit) * buffer_size_;
  }
  void allocate(Device& device, std::size_t wanted_depth, std::size_t spill_size);
  void post_released();

  std::size_t buffer_size_;
  std::size_t depth_ = 0;
  std::size_t batch_size_ = 0;
  std::size_t released_ = 0;
  Mapping memory_;
  OwnedMr registration_;
  OwnedSrq queue_;
  std::array<std::array<ibv_sge, 2>, kLargestBatch> pieces_{};
  std::array<ibv_recv_wr, kLargestBatch> requests_{};
};

}  // namespace railmpi::transport::verbs
