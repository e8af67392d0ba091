#pragma once

#include "base/bytes.hpp"

namespace railmpi::sim {

// Bytes that differ by place and by `salt`.
void fill_pattern(MutableBytes bytes, std::uint64_t salt);
Bytes pattern(std::size_t size, std::uint64_t salt);
bool has_pattern(ByteView bytes, std::uint64_t salt);

}  // namespace railmpi::sim
