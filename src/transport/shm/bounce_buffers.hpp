// Buffers that two busy ranks pass back and forth.
//
// To write into a ring, a core must first take each line back from the reader's cache. A bounce
// buffer stays with the rank that has just read it, whose next frame to that peer is then written
// in its own cache. That halves the transfers between cores, and spares those that are slowest. A
// rank that has no bounce buffer left uses the ring.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

struct alignas(kCacheLine) BounceBuffer {
  static constexpr std::size_t kCapacity = 16 * kKiB + kCacheLine;

  std::array<std::byte, kCapacity> frame;
};

// What the writer of a private ring starts with.
using BounceSet = std::array<BounceBuffer, 16>;

// Lies in a cell whose size is kSize.
struct BounceReference {
  static constexpr std::size_t kSize = UINT16_MAX;
  static_assert(kSize > kMaxFrameSize);

  // From the cell, since each process maps the memory elsewhere.
  std::ptrdiff_t distance;
  std::size_t frame_size;
};

// Those that this rank holds for one peer. The last is the warmest.
using BounceStack = std::vector<BounceBuffer*>;

// The reading end of all of a rank's bounce buffers.
class BounceBuffers {
 public:
  BounceBuffers() = default;
  BounceBuffers(MutableBytes memory, std::size_t members) : memory_(memory), stacks_(members) {}

  BounceStack& stack_for(std::size_t member) { return stacks_.at(member); }
  // The frame that the cell tells of. Throws if the cell makes no sense.
  ByteView open(const Cell& cell) const;
  // Once the frame is no longer needed.
  void keep(std::size_t sender, ByteView frame);

 private:
  MutableBytes memory_;
  std::vector<BounceStack> stacks_;
};

}  // namespace railmpi::transport::shm
