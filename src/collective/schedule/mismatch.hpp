#pragma once

#include <cstddef>

namespace railmpi::collective {

// A rank sent another length than its receiver had room for.
struct Mismatch {
  int sender;
  std::size_t sent;
  std::size_t expected;
};

}  // namespace railmpi::collective
