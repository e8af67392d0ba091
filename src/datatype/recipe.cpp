#include "datatype/recipe.hpp"

#include <algorithm>

namespace railmpi::datatype {

TypePtr Recipe::make(Shape shape, std::span<const TypePtr> old, int levels) {
  shape.nesting = levels;
  for (const TypePtr& type : old) {
    shape.nesting = std::max(shape.nesting, nesting_above(*type, levels));
  }
  contents_.types.assign(old.begin(), old.end());
  return std::make_shared<const Type>(std::move(shape), std::move(contents_));
}

void Recipe::append(std::vector<Count>& array, Count value) { array.push_back(value); }

void Recipe::append(std::vector<Count>& array, Numbers values) {
  array.reserve(array.size() + values.size());
  for (std::size_t index = 0; index < values.size(); ++index) array.push_back(values[index]);
}

int nesting_above(const Type& old, std::size_t levels) {
  const std::size_t nesting = old.shape().nesting + levels;
  if (nesting > kMaxNesting) {
    fail(ErrorClass::kType, "the datatype would be nested {} levels deep, and the limit is {}",
         nesting, kMaxNesting);
  }
  return static_cast<int>(nesting);
}

}  // namespace railmpi::datatype
