#include "datatype/types/shape_builder.hpp"

#include <algorithm>
#include <utility>

namespace railmpi::datatype {
namespace {

constexpr std::size_t kUsualParts = 8;

// The bounds round copies that lie within `origins`.
Bounds spread(const Bounds& one, const Bounds& origins) {
  return {checked_sum(one.lower, origins.lower), checked_sum(one.upper, origins.upper)};
}

void check_extent(const Bounds& bounds) { checked_difference(bounds.upper, bounds.lower); }

}  // namespace

void ShapeBuilder::add(Displacement displacement, Count count, Displacement stride,
                       const Shape& shape) {
  if (count == 0 || shape.leaves_no_trace()) return;
  include(origins_of(displacement, count, stride), count, shape);
  pattern_.add_copies(displacement, count, stride, shape.pattern);
}

void ShapeBuilder::add_rows(Displacement displacement, Count count, Displacement stride,
                            Count length, const Shape& shape) {
  const Displacement extent = shape.bounds.extent();
  if (count == 1) return add(displacement, length, shape);
  if (count == 0 || length == 0 || !shape.fills_extent())
    return add(displacement, count, stride, repeated(length, extent, shape));
  include(spread(origins_of(0, length, extent), origins_of(displacement, count, stride)),
          checked_product(count, length), shape);
  pattern_.add_runs(displacement + shape.true_bounds.lower, count, stride, length * extent);
}

void ShapeBuilder::include(const Bounds& origins, Count count, const Shape& shape) {
  include_bounds(spread(shape.bounds, origins), shape);
  if (shape.size != 0)
    include_data(spread(shape.true_bounds, origins), checked_product(count, shape.size), shape);
}

void ShapeBuilder::include_bounds(const Bounds& added, const Shape& source) {
  Bounds& bounds = shape_.bounds;
  if (!bounded_) bounds = added;
  bounded_ = true;

  if (source.lower_marked == shape_.lower_marked) {
    bounds.lower = std::min(bounds.lower, added.lower);
  } else if (source.lower_marked) {
    bounds.lower = added.lower;
    shape_.lower_marked = true;
  }
  if (source.upper_marked == shape_.upper_marked) {
    bounds.upper = std::max(bounds.upper, added.upper);
  } else if (source.upper_marked) {
    bounds.upper = added.upper;
    shape_.upper_marked = true;
  }
}

void ShapeBuilder::include_data(const Bounds& true_bounds, Count size, const Shape& source) {
  if (shape_.size == 0) {
    shape_.true_bounds = true_bounds;
    shape_.signature = source.signature;
    shape_.basic = source.basic;
  }
  shape_.true_bounds = {std::min(shape_.true_bounds.lower, true_bounds.lower),
                        std::max(shape_.true_bounds.upper, true_bounds.upper)};
  const Count before = std::exchange(shape_.size, checked_sum(shape_.size, size));
  shape_.alignment = std::max(shape_.alignment, source.alignment);
  if (shape_.basic != source.basic) shape_.basic.reset();

  if (parts_.empty()) {
    if (source.signature == shape_.signature) return;
    parts_.reserve(kUsualParts);
    parts_.push_back({std::move(shape_.signature), before});
  }
  if (parts_.back().signature != source.signature) parts_.push_back({source.signature});
  parts_.back().size += size;
}

Shape ShapeBuilder::finish() {
  check_extent(shape_.bounds);
  check_extent(shape_.true_bounds);
  shape_.pattern = pattern_.finish();
  if (!parts_.empty()) shape_.signature = std::make_shared<const Signature>(std::move(parts_));
  return std::move(shape_);
}

Shape basic_shape(Predefined id, Count size, Count alignment) {
  PatternBuilder pattern;
  pattern.add_run(0, size);

  Shape shape;
  shape.size = size;
  shape.bounds = shape.true_bounds = {0, size};
  shape.alignment = alignment;
  shape.signature = std::make_shared<const Signature>(id, size);
  shape.pattern = pattern.finish();
  return shape;
}

Shape repeated(Count count, Displacement stride, const Shape& shape) {
  if (count == 1 && shape.size != 0) return shape;
  ShapeBuilder builder;
  builder.add(0, count, stride, shape);
  return builder.finish();
}

Shape resized(Shape shape, Displacement lower_bound, Displacement extent) {
  shape.bounds = {lower_bound, checked_sum(lower_bound, extent)};
  shape.lower_marked = shape.upper_marked = true;
  return shape;
}

Shape padded(Shape shape) {
  const Displacement excess = shape.bounds.extent() % shape.alignment;
  if (!shape.upper_marked && excess > 0) {
    shape.bounds.upper = checked_sum(shape.bounds.upper, shape.alignment - excess);
    check_extent(shape.bounds);
  }
  return shape;
}

}  // namespace railmpi::datatype
