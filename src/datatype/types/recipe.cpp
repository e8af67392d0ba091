#include "datatype/types/recipe.hpp"

namespace railmpi::datatype {

TypePtr Recipe::make(Shape shape, std::span<const TypePtr> old) {
  contents_.types.assign(old.begin(), old.end());
  return std::make_shared<const Type>(std::move(shape), std::move(contents_));
}

void Recipe::append(std::vector<Count>& array, Count value) { array.push_back(value); }

void Recipe::append(std::vector<Count>& array, Numbers values) {
  const std::size_t first = array.size();
  array.resize(first + values.size());
  for (std::size_t index = 0; index < values.size(); ++index) array[first + index] = values[index];
}

}  // namespace railmpi::datatype
