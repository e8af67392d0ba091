// Datatypes for data in an array section.
#pragma once

#include <string_view>

#include "datatype/array_section.hpp"
#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// Throws unless `count` elements that start at position zero lie within the section.
void require_within(const ArraySection&, std::string_view name, Count count, const Type&);

// One element of the result, at the address of the section's first element, is `count` elements
// that start at `position`. They lie within the section. Its contents are those of a contiguous
// type, which give the right signature but not the addresses.
TypePtr make_in_section(const ArraySection&, Displacement position, Count count,
                        const TypePtr& old);

}  // namespace railmpi::datatype
