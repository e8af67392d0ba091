#pragma once

#include "base/bytes.hpp"

namespace railmpi::bootstrap {

// Waits until all is written, even to a descriptor that does not block. On failure errno says why.
bool write_all(int fd, ByteView bytes);

}  // namespace railmpi::bootstrap
