// The standard's type map, written out entry by entry: slow, and plainly right.
#pragma once

#include <vector>

#include "datatype/types/type.hpp"

namespace railmpi::datatype {

struct TypeMap {
  struct Entry {
    Displacement displacement;
    Count size;
  };

  std::vector<Entry> entries;
  std::vector<Displacement> lower_marks;
  std::vector<Displacement> upper_marks;
  // Where the padding of each struct ends.
  std::vector<Displacement> padding_ends;

  void add(const TypeMap& other, Displacement);
  void add_array(const TypeMap& element, Displacement, Count count);
  void resize(Displacement lower, Displacement extent);
  void pad();

  Bounds bounds() const;
  Bounds true_bounds() const;
  // The displacement of each packed byte.
  std::vector<Displacement> bytes() const;
};

struct Sample {
  TypePtr type;
  TypeMap map;
};

// Within a property: a type of up to `depth` nested constructors, and its map.
Sample pick_type(int depth);

}  // namespace railmpi::datatype
