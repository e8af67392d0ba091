// Copies of one block that have no branch, for loops in which all blocks have one size.
#pragma once

#include <cstring>

#include "datatype/numbers.hpp"

namespace railmpi::datatype {

// Moves the first kHead bytes and the last kTail, which may overlap them.
template <std::size_t kHead, std::size_t kTail = 0>
struct BlockMove {
  Count size() const { return kTail == 0 ? kHead : bytes; }
  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, kHead);
    if constexpr (kTail != 0) std::memcpy(to + bytes - kTail, from + bytes - kTail, kTail);
  }

  Count bytes;
};

struct LongBlockMove {
  Count size() const { return bytes; }
  void operator()(std::byte* to, const std::byte* from) const { std::memcpy(to, from, bytes); }

  Count bytes;
};

// Calls `use` with the move that suits blocks of `size` bytes.
template <typename Use>
[[gnu::always_inline]] inline void with_block_move(Count size, const Use& use) {
  if (size <= 8) {
    if (size == 8) return use(BlockMove<8>{size});
    if (size == 4) return use(BlockMove<4>{size});
    if (size == 1) return use(BlockMove<1>{size});
    if (size == 2) return use(BlockMove<2>{size});
    if (size == 3) return use(BlockMove<2, 1>{size});
    return use(BlockMove<4, 4>{size});
  }
  if (size < 16) return use(BlockMove<8, 8>{size});
  if (size == 16) return use(BlockMove<16>{size});
  if (size <= 24) return use(BlockMove<16, 8>{size});
  if (size <= 32) return use(BlockMove<16, 16>{size});
  if (size <= 40) return use(BlockMove<32, 8>{size});
  if (size <= 48) return use(BlockMove<32, 16>{size});
  if (size <= 64) return use(BlockMove<48, 16>{size});
  if (size <= 96) return use(BlockMove<64, 32>{size});
  use(LongBlockMove{size});
}

}  // namespace railmpi::datatype
