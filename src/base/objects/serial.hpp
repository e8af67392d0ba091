#pragma once

#include <cstdint>

namespace railmpi {

// Positive when `a` comes after `b`, though the numbers wrap.
constexpr std::int32_t serial_distance(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::int32_t>(a - b);
}

}  // namespace railmpi
