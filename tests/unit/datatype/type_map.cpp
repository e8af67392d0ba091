#include "unit/datatype/type_map.hpp"

#include <algorithm>

#include "datatype/types/constructors.hpp"
#include "unit/datatype/property.hpp"

namespace railmpi::datatype {
namespace {

using test::pick;
using List = std::vector<Count>;

constexpr ArrayConstants kStandardConstants;

Bounds range_of(const List& places) {
  if (places.empty()) return {};
  const auto [least, most] = std::minmax_element(places.begin(), places.end());
  return {*least, *most};
}

List edges_of(const std::vector<TypeMap::Entry>& entries) {
  List edges;
  for (const auto& [displacement, size] : entries) {
    edges.insert(edges.end(), {displacement, displacement + size});
  }
  return edges;
}

List pick_list(Count length, Count least, Count most) {
  List list(length);
  for (Count& number : list) number = pick(least, most);
  return list;
}

Sample pick_predefined() {
  const auto sample = [](Predefined id, std::vector<TypeMap::Entry> entries) {
    TypeMap map;
    map.entries = std::move(entries);
    map.pad();
    return Sample{make_predefined(id), map};
  };
  switch (pick(0, 6)) {
    case 0: return sample(Predefined::kChar, {{0, 1}});
    case 1: return sample(Predefined::kShort, {{0, 2}});
    case 2: return sample(Predefined::kInt, {{0, 4}});
    case 3: return sample(Predefined::kDouble, {{0, 8}});
    case 4: return sample(Predefined::kLongDouble, {{0, 16}});
    case 5: return sample(Predefined::kShortInt, {{0, 2}, {4, 4}});
    default: return sample(Predefined::kDoubleInt, {{0, 8}, {8, 4}});
  }
}

Sample pick_member(int depth) {
  switch (pick(0, 11)) {
    case 10: return {make_predefined(Predefined::kLb), {{}, {0}, {}, {}}};
    case 11: return {make_predefined(Predefined::kUb), {{}, {}, {0}, {}}};
    default: return pick_type(depth);
  }
}

// Members often touch, so that runs get joined.
Sample pick_struct(int depth) {
  const List lengths = pick_list(pick(0, 6), 0, 2);
  List displacements;
  std::vector<TypePtr> types;
  TypeMap map;
  for (const Count length : lengths) {
    const Sample member = pick_member(depth);
    displacements.push_back(pick(0, 1) == 0 ? map.true_bounds().upper : pick(-60, 60));
    types.push_back(member.type);
    map.add_array(member.map, displacements.back(), length);
  }
  map.pad();
  return {make_struct(lengths, displacements, types), map};
}

Sample pick_vector(const Sample& old) {
  const Count count = pick(0, 4);
  const Count length = pick(0, 3);
  const bool in_bytes = pick(0, 1) == 1;
  const Count stride = in_bytes ? pick(-40, 40) : pick(-4, 4);
  const Count unit = in_bytes ? 1 : old.map.bounds().extent();
  TypeMap map;
  for (Count block = 0; block < count; ++block)
    map.add_array(old.map, block * stride * unit, length);
  return {(in_bytes ? make_hvector : make_vector)(count, length, stride, old.type, Form::kInt),
          map};
}

Sample pick_indexed(const Sample& old) {
  const Count count = pick(0, 6);
  const bool in_bytes = pick(0, 1) == 1;
  const bool one_length = pick(0, 1) == 1;
  const Count length = pick(0, 2);
  const List lengths = one_length ? List(count, length) : pick_list(count, 0, 2);
  const List places = in_bytes ? pick_list(count, -50, 50) : pick_list(count, -3, 5);
  const Count unit = in_bytes ? 1 : old.map.bounds().extent();
  TypeMap map;
  for (Count block = 0; block < count; ++block) {
    map.add_array(old.map, places[block] * unit, lengths[block]);
  }
  if (one_length) {
    const auto make = in_bytes ? make_hindexed_block : make_indexed_block;
    return {make(length, places, old.type, Form::kInt), map};
  }
  return {(in_bytes ? make_hindexed : make_indexed)(lengths, places, old.type, Form::kInt), map};
}

// The elements of an array, in the order of memory, for whose every index takes(dimension, index).
TypeMap select_elements(const TypeMap& element, const List& sizes, int order,
                        const std::function<bool(std::size_t, Count)>& takes) {
  Count total = 1;
  for (const Count size : sizes) total *= size;
  TypeMap map;
  for (Count place = 0; place < total; ++place) {
    bool taken = true;
    Count rest = place;
    for (std::size_t step = 0; step < sizes.size(); ++step) {
      const std::size_t dimension =
          order == kStandardConstants.order_c ? sizes.size() - 1 - step : step;
      taken = taken && takes(dimension, rest % sizes[dimension]);
      rest /= sizes[dimension];
    }
    if (taken) map.add(element, place * element.bounds().extent());
  }
  map.resize(0, total * element.bounds().extent());
  return map;
}

int pick_order() {
  return pick(0, 1) == 0 ? kStandardConstants.order_c : kStandardConstants.order_fortran;
}

Sample pick_subarray(const Sample& old) {
  const List sizes = pick_list(pick(1, 3), 1, 4);
  List subsizes;
  List starts;
  for (const Count size : sizes) {
    subsizes.push_back(pick(0, 9) == 9 ? 0 : pick(1, size));
    starts.push_back(pick(0, size - subsizes.back()));
  }
  const int order = pick_order();
  return {make_subarray({sizes, subsizes, starts, order}, old.type),
          select_elements(old.map, sizes, order, [&](std::size_t dimension, Count index) {
            return index >= starts[dimension] && index < starts[dimension] + subsizes[dimension];
          })};
}

Sample pick_darray(const Sample& old) {
  const List sizes = pick_list(pick(1, 2), 1, 8);
  List distributions, arguments, grid, lengths, coordinates;
  int processes = 1;
  int rank = 0;
  for (const Count size : sizes) {
    const Count kind =
        pick(kStandardConstants.distribute_none, kStandardConstants.distribute_cyclic);
    const Count steps = kind == kStandardConstants.distribute_none ? 1 : pick(1, 3);
    const Count least =
        kind == kStandardConstants.distribute_cyclic ? 1 : (size + steps - 1) / steps;
    const Count extra = pick(0, 2);
    distributions.push_back(kind);
    grid.push_back(steps);
    lengths.push_back(least + extra);
    arguments.push_back(extra == 0 ? kStandardConstants.default_argument : least + extra);
    coordinates.push_back(pick(0, steps - 1));
    processes *= steps;
    rank = rank * steps + coordinates.back();
  }
  const int order = pick_order();
  return {make_darray({processes, rank, sizes, distributions, arguments, grid, order}, old.type),
          select_elements(old.map, sizes, order, [&](std::size_t dimension, Count index) {
            return index / lengths[dimension] % grid[dimension] == coordinates[dimension];
          })};
}

}  // namespace

void TypeMap::add(const TypeMap& other, Displacement shift) {
  for (const auto& [displacement, size] : other.entries) {
    entries.push_back({displacement + shift, size});
  }
  for (const Displacement mark : other.lower_marks) lower_marks.push_back(mark + shift);
  for (const Displacement mark : other.upper_marks) upper_marks.push_back(mark + shift);
  for (const Displacement end : other.padding_ends) padding_ends.push_back(end + shift);
}

void TypeMap::add_array(const TypeMap& element, Displacement start, Count count) {
  const Displacement extent = element.bounds().extent();
  for (Count index = 0; index < count; ++index) add(element, start + index * extent);
}

void TypeMap::resize(Displacement lower, Displacement extent) {
  lower_marks = {lower};
  upper_marks = {lower + extent};
}

void TypeMap::pad() {
  Count alignment = 1;
  for (const Entry& entry : entries) alignment = std::max(alignment, entry.size);
  Bounds padded = bounds();
  if (padded.extent() % alignment <= 0) return;
  while (padded.extent() % alignment != 0) ++padded.upper;
  if (upper_marks.empty()) padding_ends.push_back(padded.upper);
}

Bounds TypeMap::bounds() const {
  List all = edges_of(entries);
  for (const List* places : {&lower_marks, &upper_marks, &padding_ends}) {
    all.insert(all.end(), places->begin(), places->end());
  }
  return {range_of(lower_marks.empty() ? all : lower_marks).lower,
          range_of(upper_marks.empty() ? all : upper_marks).upper};
}

Bounds TypeMap::true_bounds() const { return range_of(edges_of(entries)); }

std::vector<Displacement> TypeMap::bytes() const {
  List places;
  for (const auto& [displacement, size] : entries) {
    for (Count byte = 0; byte < size; ++byte) places.push_back(displacement + byte);
  }
  return places;
}

Sample pick_type(int depth) {
  const Count constructor = depth == 0 ? 0 : pick(0, 11);
  if (constructor == 0) return pick_predefined();
  if (constructor <= 2) return pick_struct(depth - 1);
  Sample old = pick_type(depth - 1);
  if (constructor <= 4) return pick_vector(old);
  if (constructor <= 6) return pick_indexed(old);
  if (constructor == 7) return pick_subarray(old);
  if (constructor == 8) return pick_darray(old);
  if (constructor == 9) return {make_dup(old.type), old.map};
  if (constructor == 10) {
    const Count count = pick(0, 4);
    TypeMap map;
    map.add_array(old.map, 0, count);
    return {make_contiguous(count, old.type), map};
  }
  const Displacement lower = pick(-16, 16);
  const Displacement extent = pick(0, 1) == 0 ? old.type->size() : pick(-24, 48);
  old.map.resize(lower, extent);
  return {make_resized(old.type, lower, extent), old.map};
}

}  // namespace railmpi::datatype
