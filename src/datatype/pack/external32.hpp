// MPI's portable representation: big-endian, with IEEE numbers, fixed sizes and no padding.
#pragma once

#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// Of a basic type.
Count external32_size(Predefined);

// `data` holds elements of the type, and `to` has room for them all. Throws if a number does not
// fit in its size there.
void to_external32(const Type&, const Buffer& data, std::byte* to);
// Fills the first `size` packed bytes of `room`, which end with a basic element.
void from_external32(const Type&, const std::byte* from, const Buffer& room, Count size);

}  // namespace railmpi::datatype
