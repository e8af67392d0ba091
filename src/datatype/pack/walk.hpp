// Follows a layout's loops, and hands each stretch to the copy that suits it.
#pragma once

#include "datatype/pack/layout.hpp"
#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

// Copies `size` bytes of the packed stream, from `offset`. The sides are those of the stream's
// start. The bytes are copied in no set order, so a layout that is written must not overlap itself.
template <Direction Way>
void walk(const Layout&, Sides<Way>, Count offset, Count size);

}  // namespace railmpi::datatype
