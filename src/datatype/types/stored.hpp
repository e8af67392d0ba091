// Datatypes as a file holds them, when its basic types have other sizes than in memory.
#pragma once

#include <functional>

#include "datatype/types/constructors.hpp"

namespace railmpi::datatype {

// The size of a basic type in a file. It is positive, and is not asked for pairs or markers.
using StoredSize = std::function<Count(Predefined)>;

// Runs the type's constructors again on basic types of these sizes, which need no alignment. So
// displacements that count elements are scaled, and those that count bytes are not. The result's
// contents are not for reading.
TypePtr stored_form(const TypePtr&, const StoredSize&, const ArrayConstants& = {});

}  // namespace railmpi::datatype
