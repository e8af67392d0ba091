#include "engine/rails/slot_pool.hpp"

#include <new>

namespace railmpi::engine {

SlotPool::SlotPool(const Tunables& tunables)
    : counts_{static_cast<std::uint32_t>(tunables.replay_small_slots),
              static_cast<std::uint32_t>(tunables.replay_medium_slots),
              static_cast<std::uint32_t>(tunables.replay_large_slots)} {
  std::size_t size = 0;
  for (std::size_t i = 0; i < kClasses; ++i) size += counts_[i] * stride(i);
  memory_ = Mapping::anonymous(size);
  lay_out(0);
}

MutableBytes SlotPool::arena_within(std::size_t allowance) {
  constexpr int kMostHalvings = 4;
  int halvings = 0;
  while (halvings < kMostHalvings && lay_out(halvings) > allowance) ++halvings;
  return memory_.bytes().first(lay_out(halvings));
}

bool SlotPool::is_starved_by(const Holdings& holdings) const {
  for (std::size_t i = 0; i < kClasses; ++i) {
    if (holdings[i] != 0 && shelves_[i].available == 0 && shelves_[i].was_missed) return true;
  }
  return false;
}

void SlotPool::forget_misses() {
  for (Shelf& shelf : shelves_) shelf.was_missed = false;
}

std::size_t SlotPool::stride(std::size_t size_class) {
  return round_up(sizeof(Slot) + kFrameSizes[size_class], kCacheLine);
}

// Returns the size of the arena.
std::size_t SlotPool::lay_out(int halvings) {
  std::size_t offset = 0;
  for (std::size_t i = 0; i + 1 < kClasses; ++i) {
    shelves_[i] = {.uncut = memory_.data() + offset, .available = counts_[i] >> halvings};
    offset += shelves_[i].available * stride(i);
  }
  shelves_.back() = {.uncut = memory_.data() + offset, .available = counts_.back()};
  return offset;
}

Slot* SlotPool::cut_new_slot(std::uint32_t size_class) {
  std::byte*& uncut = shelves_[size_class].uncut;
  return new (std::exchange(uncut, uncut + stride(size_class)))
      Slot{nullptr, 0, static_cast<std::uint16_t>(size_class), false};
}

}  // namespace railmpi::engine
