#include "datatype/types/type.hpp"

#include "datatype/types/release.hpp"
#include "datatype/types/signature.hpp"

namespace railmpi::datatype {

Type::Type(Shape&& shape, Combiner combiner)
    : one_run_(shape.one_run()),
      dense_(shape.size == 0 || shape.fills_extent()),
      shape_(std::move(shape)),
      layout_(*shape_.pattern, extent()),
      contents_(combiner) {}

Type::~Type() {
  for (TypePtr& old : contents_.types) release_in_turn(old);
}

std::optional<Count> Type::basic_elements_in(Count bytes) const {
  return size() == 0 ? count_in(bytes) : shape_.signature->elements_in(bytes);
}

Count Type::size_of_basic_elements(Count elements) const {
  if (elements < 0) refuse(elements);
  return size() == 0 ? 0 : shape_.signature->size_of(elements);
}

void Type::refuse(Count count) const {
  if (count < 0) fail(ErrorClass::kCount, "the count {} is negative", count);
  fail(ErrorClass::kCount, "the size of {} elements of {} bytes does not fit in 64 bits", count,
       size());
}

}  // namespace railmpi::datatype
