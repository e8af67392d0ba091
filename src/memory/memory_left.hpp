#pragma once

#include <cstddef>
#include <string>

namespace railmpi {

// What this process can still take before the host or one of its control groups runs out. The page
// cache counts as free.
std::size_t memory_left(const std::string& root = "");

}  // namespace railmpi
