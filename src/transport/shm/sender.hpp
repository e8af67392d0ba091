#pragma once

#include <cstdint>

#include "transport/shm/inbox.hpp"
#include "transport/shm/writer.hpp"

namespace railmpi::transport::shm {

// Writes frames into one inbox. A reservation is null while the inbox is full, and must otherwise
// be committed at once.
class Sender {
 public:
  Sender() = default;
  Sender(Inbox& inbox, std::uint16_t sender, BounceStack& bounce_buffers, const Doorbell* doorbell)
      : ordered_(Ring(inbox.queue)),
        inbox_(&inbox),
        sender_(sender),
        bounce_buffers_(&bounce_buffers),
        bulk_(Ring(inbox.bulk)),
        doorbell_(doorbell) {}

  // These frames keep their order. They take the shared queue at first, and a private ring once
  // this sender proves busy and one is free.
  [[gnu::always_inline]] std::byte* reserve(std::size_t size) {
    RAILMPI_ASSERT(size <= kMaxFrameSize && reference_ == nullptr);
    if (!has_private_ring_) [[unlikely]] {
      return reserve_in_queue(size);
    }
    if (Cell::holds(size) || size > BounceBuffer::kCapacity || bounce_buffers_->empty())
      return ordered_.reserve_alone(size);
    return reserve_bounce_buffer();
  }
  [[gnu::always_inline]] void commit(std::size_t size) {
    reference_ == nullptr ? ordered_.commit(sender_, size) : commit_bounce_buffer(size);
    wake_reader_if_asleep();
  }

  // Both at once, for a frame that fits a cell. It may decline though reserve() would not.
  template <typename Build>
  [[gnu::always_inline]] bool try_send_small(std::size_t size, Build&& build) {
    RAILMPI_ASSERT(Cell::holds(size));
    Cell* cell = has_private_ring_ ? ordered_.reserve_cell_alone() : nullptr;
    if (cell == nullptr) [[unlikely]] {
      return false;
    }
    const std::uint32_t stamp = ordered_.position();
    build(cell->frame.data());
    cell->publish(sender_, size, stamp);
    wake_reader_if_asleep();
    return true;
  }

  // These may overtake the others, or fall behind them.
  std::byte* reserve_bulk(std::size_t size) { return bulk_.reserve_among_others(size); }
  void commit_bulk(std::size_t size) {
    bulk_.commit(sender_, size);
    wake_reader_if_asleep();
  }

  bool has_private_ring() const { return has_private_ring_; }
  std::size_t bounce_buffers() const { return has_private_ring_ ? bounce_buffers_->size() : 0; }
  // How many frames, up to `wanted`, are sure of a bounce buffer if they follow one that fits a
  // cell.
  std::size_t bounce_buffers_at_hand(std::size_t wanted) {
    const std::size_t count = std::min(wanted, bounce_buffers());
    return count != 0 && ordered_.has_cells(static_cast<std::uint32_t>(count) + 1) ? count : 0;
  }

  // A hint: the reader is polling now, and has nothing better to do.
  bool reader_is_waiting() const {
    return inbox_->waiting.load(std::memory_order_relaxed) &&
           !inbox_->asleep.load(std::memory_order_relaxed);
  }

  const std::atomic<bool>& reader_is_asleep() const { return inbox_->asleep; }
  // No fence, so this may miss a reader that is just falling asleep: see Segment::arm().
  [[gnu::always_inline]] void wake_reader_if_asleep() {
    if (inbox_->asleep.load(std::memory_order_relaxed)) [[unlikely]] {
      wake_reader();
    }
  }
  // Has the reader's frames read even while its program computes.
  void wake_service_thread() const;

 private:
  std::byte* reserve_in_queue(std::size_t size);
  std::byte* reserve_bounce_buffer();
  void commit_bounce_buffer(std::size_t size);
  bool move_to_private_ring();
  void wake_reader();

  Writer ordered_;
  Inbox* inbox_ = nullptr;
  std::uint16_t sender_ = 0;
  bool has_private_ring_ = false;
  // The frames sent since the queue's count of cells was `streak_start_`.
  std::uint32_t streak_ = 0;
  std::uint32_t streak_start_ = 0;
  BounceStack* bounce_buffers_ = nullptr;
  // In the cell that is reserved for a bounce buffer.
  std::byte* reference_ = nullptr;
  Writer bulk_;
  const Doorbell* doorbell_ = nullptr;
};

}  // namespace railmpi::transport::shm
