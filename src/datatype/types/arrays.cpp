// The constructors that select part of an array of many dimensions.
#include <algorithm>

#include "datatype/types/constructors.hpp"
#include "datatype/types/recipe.hpp"
#include "datatype/types/shape_builder.hpp"

namespace railmpi::datatype {
namespace {

// The indices taken from one dimension: blocks of `length`, `period` apart, from `first` to the
// dimension's end, which may cut the last one short.
struct Selection {
  Count size;
  Count first;
  Count length;
  Count period;
};

[[gnu::flatten]] Shape select(const Selection& selection, const Shape& element) {
  const auto [size, first, length, period] = selection;
  const Displacement extent = element.bounds.extent();
  const Displacement whole_extent = checked_product(size, extent);
  const Count blocks =
      size == 0 || size - first < length ? 0 : (size - first - length) / period + 1;
  const Count tail = checked_sum(first, checked_product(blocks, period));

  ShapeBuilder builder;
  if (blocks != 0)
    builder.add_rows(first * extent, blocks, blocks > 1 ? period * extent : 0, length, element);
  if (tail < size && length != 0) builder.add(tail * extent, size - tail, element);
  return resized(builder.finish(), 0, whole_extent);
}

using Selections = SmallVector<Selection, 4>;

Shape select_all(Selections& dimensions, int order, const ArrayConstants& constants,
                 const Type& old) {
  if (order == constants.order_c) {
    std::reverse(dimensions.begin(), dimensions.end());
  } else if (order != constants.order_fortran) {
    fail(ErrorClass::kArg, "the order {} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  }
  Shape shape = select(dimensions[0], old.shape());
  for (const Selection& dimension : std::span(dimensions).subspan(1))
    shape = select(dimension, shape);
  return shape;
}

void check_sizes(Numbers sizes) {
  if (sizes.size() == 0) fail(ErrorClass::kDims, "the array has 0 dimensions");
  for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
    if (sizes[dimension] >= 0) continue;
    fail(ErrorClass::kArg, "the size {} of dimension {} is negative", sizes[dimension], dimension);
  }
}

Selection subarray_dimension(const Subarray& array, std::size_t dimension) {
  const Count size = array.sizes[dimension];
  const Count subsize = array.subsizes[dimension];
  const Count start = array.starts[dimension];
  if (subsize < 0 || subsize > size) {
    fail(ErrorClass::kArg, "the subsize {} of dimension {} is not between 0 and its size, {}",
         subsize, dimension, size);
  }
  if (start < 0 || start > size - subsize) {
    fail(ErrorClass::kArg, "the start {} of dimension {} is not between 0 and {}", start, dimension,
         size - subsize);
  }
  return {size, start, subsize, size};
}

void check_grid(const Darray& array) {
  if (array.processes < 1) {
    fail(ErrorClass::kArg, "the number of processes, {}, is not positive", array.processes);
  }
  if (array.rank < 0 || array.rank >= array.processes) {
    fail(ErrorClass::kRank, "the rank {} is not between 0 and {}", array.rank, array.processes - 1);
  }
  Count cells = 1;
  for (std::size_t dimension = 0; dimension < array.grid.size(); ++dimension) {
    if (array.grid[dimension] < 1) {
      fail(ErrorClass::kArg, "the grid's size {} in dimension {} is not positive",
           array.grid[dimension], dimension);
    }
    cells = checked_product(cells, array.grid[dimension]);
  }
  if (cells != array.processes) {
    fail(ErrorClass::kArg, "the grid has {} processes, not {}", cells, array.processes);
  }
}

// Every distribution is a cyclic one, with blocks of this length.
Count block_length(const Darray& array, std::size_t dimension, const ArrayConstants& constants) {
  const Count size = array.sizes[dimension];
  const Count distribution = array.distributions[dimension];
  const Count argument = array.arguments[dimension];
  if (distribution == constants.distribute_none) return size;

  const bool cyclic = distribution == constants.distribute_cyclic;
  if (!cyclic && distribution != constants.distribute_block) {
    fail(ErrorClass::kArg, "the distribution {} of dimension {} is unknown", distribution,
         dimension);
  }
  const Count least = cyclic || size == 0 ? 1 : (size - 1) / array.grid[dimension] + 1;
  if (argument == constants.default_argument) return least;
  if (argument < least) {
    fail(ErrorClass::kArg, "the distribution argument {} of dimension {} is less than {}", argument,
         dimension, least);
  }
  return std::min(argument, size);
}

}  // namespace

TypePtr make_subarray(const Subarray& array, const TypePtr& old, const ArrayConstants& constants,
                      Form form) {
  check_sizes(array.sizes);
  Selections dimensions;
  for (std::size_t dimension = 0; dimension < array.sizes.size(); ++dimension) {
    dimensions.push_back(subarray_dimension(array, dimension));
  }
  return Recipe(Combiner::kSubarray, form, select_all(dimensions, array.order, constants, *old))
      .integers(count_of(array.sizes))
      .counts(array.sizes, array.subsizes, array.starts)
      .integers(array.order)
      .from(old);
}

TypePtr make_darray(const Darray& array, const TypePtr& old, const ArrayConstants& constants,
                    Form form) {
  check_sizes(array.sizes);
  check_grid(array);
  // The grid of processes is in row-major order, whatever the array's.
  Count ranks_per_step = array.processes;
  Selections dimensions;
  for (std::size_t dimension = 0; dimension < array.sizes.size(); ++dimension) {
    const Count steps = array.grid[dimension];
    ranks_per_step /= steps;
    const Count coordinate = array.rank / ranks_per_step % steps;
    const Count length = block_length(array, dimension, constants);
    const Count period = checked_product(steps, length);
    dimensions.push_back({array.sizes[dimension], coordinate * length, length, period});
  }
  return Recipe(Combiner::kDarray, form, select_all(dimensions, array.order, constants, *old))
      .integers(array.processes, array.rank, count_of(array.sizes))
      .counts(array.sizes)
      .integers(array.distributions, array.arguments, array.grid, array.order)
      .from(old);
}

}  // namespace railmpi::datatype
