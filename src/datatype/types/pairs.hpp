// What the types of MPI_MINLOC and MPI_MAXLOC are made of.
#pragma once

#include <array>

#include "datatype/types/predefined.hpp"

namespace railmpi::datatype {

struct Pair {
  Predefined id;
  Predefined value;
  Predefined index;
};

inline constexpr std::array<Pair, 9> kPairs{{
    {Predefined::kFloatInt, Predefined::kFloat, Predefined::kInt},
    {Predefined::kDoubleInt, Predefined::kDouble, Predefined::kInt},
    {Predefined::kLongInt, Predefined::kLong, Predefined::kInt},
    {Predefined::k2Int, Predefined::kInt, Predefined::kInt},
    {Predefined::kShortInt, Predefined::kShort, Predefined::kInt},
    {Predefined::kLongDoubleInt, Predefined::kLongDouble, Predefined::kInt},
    {Predefined::k2Real, Predefined::kReal, Predefined::kReal},
    {Predefined::k2DoublePrecision, Predefined::kDoublePrecision, Predefined::kDoublePrecision},
    {Predefined::k2Integer, Predefined::kInteger, Predefined::kInteger},
}};

// Null if the type is not a pair.
constexpr const Pair* as_pair(Predefined id) {
  for (const Pair& pair : kPairs) {
    if (pair.id == id) return &pair;
  }
  return nullptr;
}

}  // namespace railmpi::datatype
