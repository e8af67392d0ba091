// The two sides of a copy, so that one walk of a layout serves for packing, for unpacking, and for
// copying between two arrays of one type.
#pragma once

#include "datatype/numbers.hpp"

namespace railmpi::datatype {

// kGather writes the packed stream and kScatter reads it. kMirror has the layout on both sides.
enum class Direction : std::uint8_t { kGather, kScatter, kMirror };

// One dimension of a copy of blocks: how many there are, and how far apart on each side.
struct Axis {
  Count count = 1;
  Displacement to = 0;
  Displacement from = 0;
};

template <Direction Way>
struct Sides {
  // `count` things that are `stride` bytes apart in the layout and `packed` in the stream.
  static Axis axis(Count count, Displacement stride, Count packed) {
    return {count, Way == Direction::kGather ? packed : stride,
            Way == Direction::kScatter ? packed : stride};
  }

  // The sides `place` bytes further on in the layout and `packed` in the stream.
  Sides at(Displacement place, Count packed) const { return after(axis(1, place, packed)); }
  // The sides one step further on.
  Sides after(const Axis& step) const {
    return {displaced(to, step.to), displaced(from, step.from)};
  }

  std::byte* to;
  const std::byte* from;
};

}  // namespace railmpi::datatype
