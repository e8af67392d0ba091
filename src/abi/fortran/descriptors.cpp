#include "abi/fortran/descriptors.hpp"

#include <algorithm>

#include "abi/fortran/sentinels.hpp"

namespace railmpi::abi::fortran {
namespace {

// Both of Intel's layouts, which differ in where the axes start.
struct [[gnu::may_alias]] IntelDescriptor {
  static constexpr std::int64_t kCVersion = 0x80860001;

  void* base;
  std::int64_t element_size;
  std::int64_t version_or_offset;
  std::int64_t flags;
  std::int64_t rank;
  std::int64_t reserved;
  // A CFI_cdesc_t has three more reserved words in the place of the first.
  struct {
    std::int64_t extent, stride, lower;
  } axes[32];
};

// The span is wider than an element for a pointer to a component of each, and for a polymorphic
// array, whose elements fill it. But gfortran leaves it unset in an allocatable array that got its
// value from PACK, RESHAPE or the like, so on the heap it is believed only where nothing else
// tells.
void read_gnu_section(const GnuDescriptor& gnu, datatype::ArraySection& section) {
  const bool is_typeless =
      gnu.type == gnu.kClass || gnu.type == gnu.kVoid || gnu.type == gnu.kAssumed;
  std::int64_t unit = gnu.element_size;
  if (is_typeless && gnu.span > 0) {
    unit = gnu.span;
  } else if (program_image.holds(gnu.base) || main_stack.holds(gnu.base)) {
    unit = std::max(gnu.span, gnu.element_size);
  }
  section.run = is_typeless || gnu.type == gnu.kDerived ? unit : gnu.element_size;
  for (int i = 0; i < gnu.rank; ++i) {
    section.add_axis({gnu.axes[i].upper - gnu.axes[i].lower + 1, gnu.axes[i].stride * unit});
  }
}

}  // namespace

void read_section(const Descriptor* array, datatype::ArraySection& section) {
  // The bounds of an array that is not allocated mean nothing.
  if (array->base == nullptr) return;
  const auto& gnu = *reinterpret_cast<const GnuDescriptor*>(array);
  if (c_codes(array) != 0 && c_codes(array) != -1) {
    const auto& c = *reinterpret_cast<const CDescriptor*>(array);
    section.run = c.element_size;
    for (int i = 0; i < c.rank; ++i) section.add_axis({c.axes[i].extent, c.axes[i].stride});
  } else if (gnu.version == 0) {
    read_gnu_section(gnu, section);
  } else {
    const auto& intel = *reinterpret_cast<const IntelDescriptor*>(array);
    const auto* axes = intel.axes + (intel.version_or_offset == intel.kCVersion ? 1 : 0);
    section.run = intel.element_size;
    for (int i = 0; i < intel.rank; ++i) section.add_axis({axes[i].extent, axes[i].stride});
  }
}

}  // namespace railmpi::abi::fortran
