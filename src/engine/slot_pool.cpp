#include "engine/slot_pool.hpp"

#include <new>

namespace railmpi::engine {

SlotPool::SlotPool() : memory_(Mapping::anonymous(offset_of(kClasses))) {
  for (std::size_t i = 0; i < kClasses; ++i) {
    shelves_[i] = {.uncut = memory_.data() + offset_of(i), .available = kCounts[i]};
  }
}

MutableBytes SlotPool::arena() const { return memory_.bytes().first(offset_of(kClasses - 1)); }

std::size_t SlotPool::stride(std::size_t size_class) {
  return round_up(sizeof(Slot) + kFrameSizes[size_class], kCacheLine);
}

std::size_t SlotPool::offset_of(std::size_t size_class) {
  std::size_t offset = 0;
  for (std::size_t i = 0; i < size_class; ++i) offset += kCounts[i] * stride(i);
  return offset;
}

Slot* SlotPool::cut_new_slot(std::uint32_t size_class) {
  std::byte*& uncut = shelves_[size_class].uncut;
  return new (std::exchange(uncut, uncut + stride(size_class)))
      Slot{nullptr, 0, static_cast<std::uint16_t>(size_class), false};
}

}  // namespace railmpi::engine
