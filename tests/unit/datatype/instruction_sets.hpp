#pragma once

#include <gtest/gtest.h>

#include "datatype/instruction_set.hpp"

namespace railmpi::datatype {

// Runs `check` with each instruction set that this processor has.
template <typename Check>
void on_each_instruction_set(const Check& check) {
  const InstructionSet best = instruction_set;
  for (int set = 0; set <= static_cast<int>(best); ++set) {
    SCOPED_TRACE("instruction set " + std::to_string(set));
    instruction_set = static_cast<InstructionSet>(set);
    check();
  }
}

}  // namespace railmpi::datatype
