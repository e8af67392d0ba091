// A type map as runs of consecutive bytes, for data that are not in memory.
#pragma once

#include <vector>

#include "datatype/pack/layout.hpp"

namespace railmpi::datatype {

struct Run {
  Displacement start = 0;
  Count size = 0;

  Displacement end() const { return start + size; }
};

// `count` runs of `size` bytes, `stride` bytes apart.
struct Series {
  Displacement start = 0;
  Count size = 0;
  Count count = 1;
  Displacement stride = 0;

  Run operator[](Count index) const { return {start + index * stride, size}; }
  Run back() const { return (*this)[count - 1]; }
};

// Where a byte of the packed stream lies. The layout has data.
Displacement locate(const Layout&, Count offset);
// The evenly spaced runs from that byte on, as a loop with no body; or the rest of its run, if the
// byte is not the first of one.
Loop strip_at(const Layout&, Count offset);
// The runs that hold part of the packed stream, in its order, for elements that start at `origin`.
std::vector<Series> series_of(const Layout&, Displacement origin, Count offset, Count size);

// How each of a pattern's runs lies to the one before it, from the worst to the best.
enum class Order : std::uint8_t { kBackward, kOverlapping, kForward };

Order order_of(const Pattern&);

}  // namespace railmpi::datatype
