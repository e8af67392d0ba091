#pragma once

#include <array>
#include <cstdint>

#include "base/assert.hpp"
#include "base/handles.hpp"
#include "transport/rails.hpp"

namespace railmpi::engine {

// Holds a network frame from when it is built until the peer acknowledges it.
struct Slot {
  Slot* next;
  std::uint32_t frame_size;
  std::uint16_t size_class;
  // Until it is first posted, which may be on any stripe.
  bool is_new_fragment;

  std::byte* frame() { return reinterpret_cast<std::byte*>(this + 1); }
};

// All the memory that a rank has for frames in flight, shared among its peers.
class SlotPool : NonCopyable {
 public:
  static constexpr std::size_t kClasses = 3;
  // How many slots of each size class one peer holds.
  using Holdings = std::array<std::uint32_t, kClasses>;

  explicit SlotPool(const Tunables& tunables);

  // The part that RDMA devices register: every slot but the largest, which only TCP uses.
  // Before any slot is taken, it can be halved a few times to fit `allowance`.
  MutableBytes arena_within(std::size_t allowance);

  // A peer may hold no more than is left, so those that have stopped listening cannot starve the
  // rest.
  [[gnu::always_inline]] Slot* take(std::size_t frame_size, Holdings& holdings) {
    const std::uint32_t size_class = frame_size <= kFrameSizes[0]   ? 0
                                     : frame_size <= kFrameSizes[1] ? 1
                                                                    : 2;
    Shelf& shelf = shelves_[size_class];
    if (holdings[size_class] >= shelf.available) [[unlikely]] {
      shelf.was_missed |= shelf.available == 0;
      return nullptr;
    }
    ++holdings[size_class];
    --shelf.available;
    Slot* slot = shelf.returned != nullptr ? shelf.returned : cut_new_slot(size_class);
    shelf.returned = slot->next;
    slot->next = nullptr;
    slot->frame_size = static_cast<std::uint32_t>(frame_size);
    return slot;
  }

  // The slot of the smallest class that take() would give, if one is at hand.
  [[gnu::always_inline]] Slot* next_small(const Holdings& holdings) const {
    return holdings[0] < shelves_[0].available ? shelves_[0].returned : nullptr;
  }

  void give_back(Slot& slot, Holdings& holdings) {
    Shelf& shelf = shelves_[slot.size_class];
    RAILMPI_ASSERT(holdings[slot.size_class] != 0);
    --holdings[slot.size_class];
    ++shelf.available;
    slot.next = std::exchange(shelf.returned, &slot);
  }

  // Whether some of these slots are of a class that has none left, and that a frame has found so.
  bool is_starved_by(const Holdings& holdings) const;
  void forget_misses();

 private:
  static constexpr std::array<std::size_t, kClasses> kFrameSizes{
      256 - sizeof(Slot), transport::kRdmaFrameSize, transport::kLargestFrameSize};

  struct Shelf {
    Slot* returned = nullptr;
    std::byte* uncut = nullptr;  // memory is not touched before it is needed
    std::uint32_t available = 0;
    bool was_missed = false;
  };

  static std::size_t stride(std::size_t size_class);
  std::size_t lay_out(int halvings);
  Slot* cut_new_slot(std::uint32_t size_class);

  std::array<Shelf, kClasses> shelves_;
  std::array<std::uint32_t, kClasses> counts_;
  Mapping memory_;
};

}  // namespace railmpi::engine
