#include "datatype/types/shape_builder.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace railmpi::datatype {
namespace {

// The bounds round copies that lie within `origins`.
Bounds spread(const Bounds& one, const Bounds& origins) {
  return {checked_sum(one.lower, origins.lower), checked_sum(one.upper, origins.upper)};
}

// The least and the greatest of `count` places, `stride` bytes apart.
Bounds origins_of(Displacement first, Count count, Displacement stride) {
  const Displacement last = checked_sum(first, checked_product(count - 1, stride));
  return {std::min(first, last), std::max(first, last)};
}

// Adds up the blocks of a list, with checks that later passes then need not make.
struct Survey {
  void operator()(Count place, Count length) {
    const Bounds block = origins_of(checked_product(place, unit), length, extent);
    origins = {std::min(origins.lower, block.lower), std::max(origins.upper, block.upper)};
    size = checked_sum(size, checked_product(length, element_size));
  }

  Displacement unit;
  Displacement extent;
  Count element_size;
  Bounds origins{std::numeric_limits<Displacement>::max(),
                 std::numeric_limits<Displacement>::min()};
  Count size = 0;
};

void check_extent(const Bounds& bounds) { checked_difference(bounds.upper, bounds.lower); }

}  // namespace

void ShapeBuilder::add(Displacement displacement, Count count, Displacement stride,
                       const Shape& shape) {
  if (count == 0 || shape.leaves_no_trace()) return;
  include(origins_of(displacement, count, stride), checked_product(count, shape.size), shape);
  pattern_.add_copies(displacement, count, stride, *shape.pattern);
}

void ShapeBuilder::add_rows(Displacement displacement, Count count, Displacement stride,
                            Count length, const Shape& shape) {
  const Displacement extent = shape.bounds.extent();
  if (count == 1) return add(displacement, length, shape);
  if (length == 1) return add(displacement, count, stride, shape);
  if (count == 0 || length == 0 || !shape.fills_extent())
    return add(displacement, count, stride, repeated(length, extent, shape));
  include(spread(origins_of(0, length, extent), origins_of(displacement, count, stride)),
          checked_product(checked_product(count, length), shape.size), shape);
  pattern_.add_runs(displacement + shape.true_bounds.lower, count, stride, length * extent);
}

[[gnu::flatten]] Shape ShapeBuilder::of_blocks(const BlockList& blocks, const Shape& shape) {
  ShapeBuilder builder;
  shape.fills_extent() ? builder.add_dense(blocks, shape) : builder.add_with_gaps(blocks, shape);
  return builder.finish();
}

void ShapeBuilder::add_dense(const BlockList& blocks, const Shape& shape) {
  const Census census = Census::of(blocks, shape.size);
  if (census.size == 0) return;
  include({census.lowest, census.highest_end - shape.size}, census.size, shape);
  check_extent(shape_.true_bounds);
  pattern_.add_all({blocks, shape.true_bounds.lower, shape.size, census});
}

[[gnu::noinline]] void ShapeBuilder::add_with_gaps(const BlockList& blocks, const Shape& shape) {
  const Displacement extent = shape.bounds.extent();
  const Survey all = blocks.for_each(Survey{blocks.unit, extent, shape.size});
  if (all.origins.lower > all.origins.upper || shape.leaves_no_trace()) return;
  include(all.origins, all.size, shape);
  reserve(blocks.places.size());
  blocks.for_each([&](Count place, Count length) {
    pattern_.add_copies(place * blocks.unit, length, extent, *shape.pattern);
  });
}

void ShapeBuilder::include(const Bounds& origins, Count size, const Shape& shape) {
  include_bounds(spread(shape.bounds, origins), shape);
  if (shape.size != 0) include_data(spread(shape.true_bounds, origins), size, shape);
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
    shape_.size = size;
    shape_.true_bounds = true_bounds;
    shape_.alignment = source.alignment;
    shape_.basic = source.basic;
    shape_.signature = source.signature;
    return;
  }
  shape_.true_bounds = {std::min(shape_.true_bounds.lower, true_bounds.lower),
                        std::max(shape_.true_bounds.upper, true_bounds.upper)};
  const Count before = std::exchange(shape_.size, checked_sum(shape_.size, size));
  shape_.alignment = std::max(shape_.alignment, source.alignment);
  if (shape_.basic != source.basic) shape_.basic.reset();

  if (mixed_ == nullptr) {
    if (source.signature == shape_.signature) return;
    mixed_ = std::allocate_shared<Signature>(SpareAllocator<Signature>());
    mixed_->append(shape_.signature, before);
  }
  mixed_->append(source.signature, size);
}

Shape ShapeBuilder::finish() {
  check_extent(shape_.bounds);
  check_extent(shape_.true_bounds);
  shape_.pattern = pattern_.finish();
  if (mixed_ != nullptr) shape_.signature = std::move(mixed_);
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

[[gnu::flatten, gnu::noinline]] Shape repeated(Count count, Displacement stride,
                                               const Shape& shape) {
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
