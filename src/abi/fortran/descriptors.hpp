// The descriptors by which compilers pass a TYPE(*), DIMENSION(..) argument. Each compiler has one
// for BIND(C) procedures, and perhaps another of its own. One library serves all compilers, so it
// tells the layouts apart by what they hold.
#pragma once

#include <cstdint>

#include "datatype/array_section.hpp"

namespace railmpi::abi::fortran {

// All start with the address of the first element.
struct [[gnu::may_alias]] Descriptor {
  void* base;
};

// gfortran's and flang's CFI_cdesc_t, which flang uses for other procedures too.
struct [[gnu::may_alias]] CDescriptor {
  void* base;
  std::int64_t element_size;
  std::int32_t version;
  std::uint8_t rank;
  // The type and the attribute, in either order. No other layout has anything but a sign here.
  std::uint8_t codes[3];
  struct {
    std::int64_t lower, extent, stride;
  } axes[15];
};

// gfortran's own, since version 8.
struct [[gnu::may_alias]] GnuDescriptor {
  // Some values of `type`. An array of CLASS(*) has any of the last three.
  static constexpr std::uint8_t kDerived = 5, kClass = 7, kVoid = 10, kAssumed = 11;

  void* base;
  std::int64_t offset;
  std::int64_t element_size;
  // Zero, where Intel's layouts have flags that are not.
  std::int32_t version;
  std::uint8_t rank;
  std::uint8_t type;
  std::int16_t attribute;
  // The unit of the strides.
  std::int64_t span;
  struct {
    std::int64_t stride, lower, upper;
  } axes[15];
};

// gfortran's descriptor for a buffer of which only the address is known.
class Scalar {
 public:
  explicit Scalar(void* address) {
    descriptor_.base = address;
    descriptor_.element_size = descriptor_.span = 1;
    descriptor_.type = GnuDescriptor::kDerived;
  }
  operator const Descriptor*() const { return reinterpret_cast<const Descriptor*>(&descriptor_); }

 private:
  GnuDescriptor descriptor_{};
};

// What a CDescriptor has in `codes`, with its sign.
inline std::int64_t c_codes(const Descriptor* array) {
  return reinterpret_cast<const GnuDescriptor*>(array)->element_size >> 40;
}

// The short path. It is false if the array has gaps, and may be false in any unusual case.
[[gnu::always_inline]] inline bool is_plain(const Descriptor* array) {
  if (c_codes(array) != 0) [[unlikely]] {
    const auto& c = *reinterpret_cast<const CDescriptor*>(array);
    return c_codes(array) > 0 &&
           (c.rank == 0 || (c.rank == 1 && c.axes[0].stride == c.element_size));
  }
  const auto& gnu = *reinterpret_cast<const GnuDescriptor*>(array);
  if (gnu.version != 0) return false;
  if (gnu.rank == 0) return true;
  if (gnu.span != gnu.element_size || gnu.axes[0].stride != 1) return false;
  if (gnu.rank == 1) return true;
  for (const auto *axis = gnu.axes, *last = axis + gnu.rank - 1; axis != last; ++axis) {
    if (axis[1].stride != axis->stride * (axis->upper - axis->lower + 1)) return false;
  }
  return true;
}

// For any layout. The section has no axes yet.
void read_section(const Descriptor*, datatype::ArraySection&);

}  // namespace railmpi::abi::fortran
