// What the entry points of api/functions/extensions.txt use.
#pragma once

#include "abi/entry.hpp"

namespace railmpi::abi {

inline bool supports_gpu() { return false; }

}  // namespace railmpi::abi
