// The copy that vectors, subarrays and arrays of structs all come down to.
#pragma once

#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

// Copies `rows.count` rows, each of `row.count` blocks of `size` bytes.
void copy_strided(std::byte* to, const std::byte* from, Count size, const Axis& row,
                  const Axis& rows = {});

}  // namespace railmpi::datatype
