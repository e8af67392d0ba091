// Which vector instructions the kernels use.
#pragma once

#include <cstdint>

namespace railmpi::datatype {

// Each has all that those before it have.
enum class InstructionSet : std::uint8_t { kBaseline, kAvx2, kAvx512 };

// The best that this processor has. Tests lower it, to reach every form of a kernel.
extern InstructionSet instruction_set;

}  // namespace railmpi::datatype
