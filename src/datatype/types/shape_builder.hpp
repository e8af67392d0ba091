// The algebra of type maps that all constructors share.
#pragma once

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
  Shape finish();

  // Many arrays of one shape.
  static Shape of_blocks(const BlockList&, const Shape&);

 private:
  void add_dense(const BlockList&, const Shape&);
  void add_with_gaps(const BlockList&, const Shape&);
  // Copies of a shape that have `size` bytes in all.
  void include(const Bounds& origins, Count size, const Shape&);
  void include_bounds(const Bounds&, const Shape& source);
  void include_data(const Bounds& true_bounds, Count size, const Shape& source);

  Shape shape_;
  bool bounded_ = false;
  PatternBuilder pattern_;
  // Null while all the data have one signature.
  std::shared_ptr<Signature> mixed_;
};

// One basic element.
Shape basic_shape(Predefined, Count size, Count alignment);
Shape repeated(Count count, Displacement stride, const Shape&);
Shape resized(Shape, Displacement lower_bound, Displacement extent);
// Rounds the extent up as a C compiler rounds a struct's, unless the upper bound is marked.
Shape padded(Shape);

}  // namespace railmpi::datatype
