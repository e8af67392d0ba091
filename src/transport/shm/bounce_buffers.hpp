// Buffers that two busy ranks pass back and forth.
//
// To write into a ring, a core must first take each line back from the reader's cache. A tray stays
// with the rank that has just read it, whose next frame to that peer is then written in its own
// cache. That halves the transfers between cores, and spares those that are slowest. A rank that
// has no tray left uses the ring.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

struct alignas(kCacheLine) Tray {
  static constexpr std::size_t kCapacity = 16 * kKiB + kCacheLine;

  std::array<std::byte, kCapacity> frame;
};

// What the writer of a private ring starts with.
using TraySet = std::array<Tray, 16>;

// Lies in a cell whose size is kSize.
struct TrayNotice {
  static constexpr std::size_t kSize = UINT16_MAX;
  static_assert(kSize > kMaxFrameSize);

  // From the cell, since each process maps the memory elsewhere.
  std::ptrdiff_t distance;
  std::size_t frame_size;
};

// Those that this rank holds for one peer. The last is the warmest.
using TrayStack = std::vector<Tray*>;

// The reading end of all of a rank's trays.
class TrayRack {
 public:
  TrayRack() = default;
  TrayRack(MutableBytes memory, std::size_t members) : memory_(memory), stacks_(members) {}

  TrayStack& stack_for(std::size_t member) { return stacks_.at(member); }
  // The frame that the cell tells of. Throws if the cell makes no sense.
  ByteView open(const Cell& cell) const;
  // Once the frame is no longer needed.
  void keep(std::size_t sender, ByteView frame);

 private:
  MutableBytes memory_;
  std::vector<TrayStack> stacks_;
};

}  // namespace railmpi::transport::shm
