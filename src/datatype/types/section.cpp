#include "datatype/types/section.hpp"

#include <algorithm>

#include "datatype/types/recipe.hpp"
#include "datatype/types/shape_builder.hpp"

namespace railmpi::datatype {
namespace {

// Turns stretches of positions into the section's bytes. A slice of level zero is a run, and one of
// each further level is a whole axis of the slices below.
class SectionMapper {
 public:
  explicit SectionMapper(const ArraySection& section) : section_(section) {
    slices_.reserve(section.rank);
    slices_.push_back(repeated(section.run, 1, byte_));
    for (int level = 1; level < section.rank; ++level) {
      const auto [extent, stride] = section.axes[level - 1];
      slices_.push_back(repeated(extent, stride, slices_.back()));
    }
  }

  void add(Displacement position, Count size) { add(section_.rank, 0, position, size); }

  void add(Displacement position, const Pattern& pattern) {
    for (const Loop& loop : pattern.loops()) {
      for (Count i = 0; i < loop.count; ++i) {
        const Displacement start = position + loop.displacement + i * loop.stride;
        loop.body != nullptr ? add(start, *loop.body) : add(start, loop.size);
      }
    }
  }

  Shape finish() { return builder_.finish(); }

 private:
  // A part of the slice at `origin`.
  void add(int level, Displacement origin, Displacement position, Count size) {
    if (size == 0) return;
    if (level == 0) return builder_.add(origin + position, size, byte_);
    const Shape& slice = slices_[level - 1];
    const Displacement stride = section_.axes[level - 1].stride;
    origin += position / slice.size * stride;
    if (const Count skipped = position % slice.size; skipped != 0) {
      const Count head = std::min(size, slice.size - skipped);
      add(level - 1, origin, skipped, head);
      origin += stride;
      size -= head;
    }
    const Count whole = size / slice.size;
    builder_.add(origin, whole, stride, slice);
    add(level - 1, origin + whole * stride, 0, size % slice.size);
  }

  const ArraySection& section_;
  const Shape& byte_ = make_predefined(Predefined::kByte)->shape();
  std::vector<Shape> slices_;
  ShapeBuilder builder_;
};

}  // namespace

void require_within(const ArraySection& section, std::string_view name, Count count,
                    const Type& type) {
  if (type.packed_size(count) == 0) return;
  const Displacement last = checked_product(count - 1, type.extent());
  const Bounds& one = type.shape().true_bounds;
  const Displacement start = checked_sum(one.lower, std::min<Displacement>(last, 0));
  const Displacement end = checked_sum(one.upper, std::max<Displacement>(last, 0));
  if (start < 0 || end > section.size()) {
    fail(ErrorClass::kBuffer,
         "{} is an array section of {} bytes, but the count and datatype reach from byte {} to {}",
         name, section.size(), start, end);
  }
}

TypePtr make_in_section(const ArraySection& section, Displacement position, Count count,
                        const TypePtr& old) {
  SectionMapper mapper(section);
  const Shape& element = old->shape();
  if (old->dense() || element.size == 0) {
    mapper.add(position + old->true_lower_bound(), count * element.size);
  } else {
    for (Count i = 0; i < count; ++i) mapper.add(position + i * old->extent(), *element.pattern);
  }
  Shape shape = mapper.finish();
  shape.basic = element.basic;
  shape.signature = element.signature;
  return Recipe(Combiner::kContiguous, Form::kLarge, std::move(shape)).counts(count).from(old);
}

}  // namespace railmpi::datatype
