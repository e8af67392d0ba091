// The two 16-bit floating-point formats. Arithmetic on them is done in float and rounded once.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace railmpi::datatype {

// The upper half of a float.
class Bfloat16 {
 public:
  Bfloat16() = default;
  explicit Bfloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t to_nearest_even = 0x7fff + (wide >> 16 & 1);
    bits_ = (std::isnan(value) ? wide | 0x400000 : wide + to_nearest_even) >> 16;
  }
  operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

// IEEE 754 binary16.
class Float16 {
 public:
  Float16() = default;
  explicit Float16(float value)
      : bits_((std::signbit(value) ? kSign : 0) | encode(std::fabs(value))) {}
  operator float() const {
    const float magnitude = decode(bits_ & ~kSign);
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kInfinity = 0x7c00;
  static constexpr std::uint32_t kNan = 0x7e00;
  static constexpr std::uint32_t kLeastNormal = 0x400;
  // A float has 13 more bits of fraction, and an exponent whose bias is greater by 112.
  static constexpr int kExtraBits = 13;
  static constexpr std::uint32_t kExtraBias = 112U << 23;

  static std::uint32_t encode(float magnitude) {
    if (std::isnan(magnitude)) return kNan;
    if (magnitude >= 65520.0F) return kInfinity;
    if (magnitude < 0x1p-14F) return static_cast<std::uint32_t>(std::lrint(magnitude * 0x1p24F));
    const std::uint32_t wide = std::bit_cast<std::uint32_t>(magnitude) - kExtraBias;
    const std::uint32_t to_nearest_even = 0xfff + (wide >> kExtraBits & 1);
    return (wide + to_nearest_even) >> kExtraBits;
  }
  static float decode(std::uint32_t bits) {
    if (bits >= kInfinity) return bits == kInfinity ? INFINITY : NAN;
    if (bits < kLeastNormal) return static_cast<float>(bits) * 0x1p-24F;
    return std::bit_cast<float>((bits << kExtraBits) + kExtraBias);
  }

  std::uint16_t bits_;
};

}  // namespace railmpi::datatype
