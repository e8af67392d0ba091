#pragma once

#include "datatype/reduce/reduction.hpp"

namespace railmpi::datatype {

// The fastest kernel for an operation on a predefined type, or null if MPI does not allow the two
// together.
Kernel find_kernel(Operation, const Description&);

// A kernel that uses this processor's vector instructions, or null. Its results are the same as
// those of the plain one.
Kernel find_vector_kernel(Operation, Scalar);

}  // namespace railmpi::datatype
