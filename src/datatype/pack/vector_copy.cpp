#include "datatype/pack/vector_copy.hpp"

#include <bit>
#include <cstdint>

#include "datatype/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/pack/vector_copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace railmpi::datatype::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

template <bool kPastCache>
void copy_lines(std::byte* to, const std::byte* from, std::size_t size) {
  copy_bytes(to, from, size);
}

#else

namespace hn = hwy::HWY_NAMESPACE;

template <bool kPastCache>
void copy_lines(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr hn::FixedTag<std::uint8_t, HWY_LANES(std::uint8_t)> kBytes;
  constexpr std::size_t kWidth = hn::MaxLanes(kBytes);
  std::size_t at = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % kCacheLine);
  copy_bytes(to, from, at);
  for (; at + kCacheLine <= size; at += kCacheLine) {
    // The processor's own prefetching stops at each page.
    if (at + kKiB < size) hwy::Prefetch(from + at + kKiB);
#pragma GCC unroll 4
    for (std::size_t part = 0; part < kCacheLine; part += kWidth) {
      const auto vector =
          hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(from + at + part));
      auto* place = reinterpret_cast<std::uint8_t*>(to + at + part);
      kPastCache ? hn::Stream(vector, kBytes, place) : hn::Store(vector, kBytes, place);
    }
  }
  copy_bytes(to + at, from + at, size - at);
}

#endif

}  // namespace railmpi::datatype::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace railmpi::datatype {

void copy_frame(std::byte* to, const std::byte* from, std::size_t size) {
  if ((std::bit_cast<std::uintptr_t>(to) | std::bit_cast<std::uintptr_t>(from)) % kCacheLine == 0) {
    return copy_bytes(to, from, size);
  }
  RAILMPI_BEST(copy_lines<false>)(to, from, size);
}

void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size) {
  RAILMPI_BEST(copy_lines<true>)(to, from, size);
}

void finish_copies_past_cache() { hwy::FlushStream(); }

}  // namespace railmpi::datatype
#endif
