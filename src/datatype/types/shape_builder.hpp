// The algebra of type maps that all constructors share.
#pragma once

#include <algorithm>
#include <limits>

#include "datatype/types/signature.hpp"
#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// Concatenates type maps. Throws if a size or a bound would overflow.
class ShapeBuilder {
 public:
  void reserve(std::size_t blocks) { pattern_.reserve(blocks); }
  // `count` copies, `stride` bytes apart. No copies leave no trace, even in the bounds.
  void add(Displacement, Count count, Displacement stride, const Shape&);
  // Copies that are laid out as an array.
  void add(Displacement displacement, Count count, const Shape& shape) {
    add(displacement, count, shape.bounds.extent(), shape);
  }
  // `count` such arrays of `length` copies, `stride` bytes apart.
  void add_rows(Displacement, Count count, Displacement stride, Count length, const Shape&);
  // Many such arrays of one shape. `block(index)` gives a displacement and a count.
  template <typename Block>
  void add_blocks(std::size_t blocks, const Block& block, const Shape&);
  Shape finish();

 private:
  void include(const Bounds& origins, Count count, const Shape&);
  void include_bounds(const Bounds&, const Shape& source);
  void include_data(const Bounds& true_bounds, Count size, const Shape& source);

  Shape shape_;
  bool bounded_ = false;
  PatternBuilder pattern_;
  // Empty while all the data have one signature.
  std::vector<Signature::Part> parts_;
};

// The least and the greatest of `count` places, `stride` bytes apart.
inline Bounds origins_of(Displacement first, Count count, Displacement stride) {
  const Displacement last = checked_sum(first, checked_product(count - 1, stride));
  return {std::min(first, last), std::max(first, last)};
}

template <typename Block>
void ShapeBuilder::add_blocks(std::size_t blocks, const Block& block, const Shape& shape) {
  const Displacement extent = shape.bounds.extent();
  Bounds all{std::numeric_limits<Displacement>::max(), std::numeric_limits<Displacement>::min()};
  Count total = 0;
  for (std::size_t index = 0; index < blocks; ++index) {
    const auto [displacement, count] = block(index);
    if (count == 0 || shape.leaves_no_trace()) continue;
    const Bounds origins = origins_of(displacement, count, extent);
    all = {std::min(all.lower, origins.lower), std::max(all.upper, origins.upper)};
    total = shape.size == 0 ? 1 : checked_sum(total, count);
  }
  if (total == 0) return;
  include(all, total, shape);

  reserve(blocks);
  const bool dense = shape.fills_extent();
  for (std::size_t index = 0; index < blocks; ++index) {
    const auto [displacement, count] = block(index);
    dense ? pattern_.add_run(displacement + shape.true_bounds.lower, count * extent)
          : pattern_.add_copies(displacement, count, extent, shape.pattern);
  }
}

// One basic element.
Shape basic_shape(Predefined, Count size, Count alignment);
Shape repeated(Count count, Displacement stride, const Shape&);
Shape resized(Shape, Displacement lower_bound, Displacement extent);
// Rounds the extent up as a C compiler rounds a struct's, unless the upper bound is marked.
Shape padded(Shape);

}  // namespace railmpi::datatype
