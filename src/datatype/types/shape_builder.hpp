// The algebra of type maps that all constructors share.
#pragma once

#include "datatype/types/signature.hpp"
#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// Concatenates type maps. Throws if a size or a bound would overflow.
class ShapeBuilder {
 public:
  // `count` copies, `stride` bytes apart. No copies leave no trace, even in the bounds.
  void add(Displacement, Count count, Displacement stride, const Shape&);
  // Copies that are laid out as an array.
  void add(Displacement displacement, Count count, const Shape& shape) {
    add(displacement, count, shape.bounds.extent(), shape);
  }
  Shape finish();

 private:
  void include_bounds(const Bounds&, const Shape& source);
  void include_data(const Bounds& true_bounds, Count size, const Shape& source);

  Shape shape_;
  bool bounded_ = false;
  PatternBuilder pattern_;
  std::vector<Signature::Part> parts_;
};

// One basic element.
Shape basic_shape(Predefined, Count size, Count alignment);
Shape repeated(Count count, Displacement stride, const Shape&);
Shape resized(Shape, Displacement lower_bound, Displacement extent);
// Rounds the extent up as a C compiler rounds a struct's, unless the upper bound is marked.
Shape padded(Shape);

}  // namespace railmpi::datatype
