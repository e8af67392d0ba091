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

namespace {

// Below this, the string instruction takes longer to start than it saves.
constexpr std::size_t kShortestString = 2 * kKiB;

std::size_t until_line(const std::byte* place) {
  return -std::bit_cast<std::uintptr_t>(place) % kCacheLine;
}

bool try_copy_as_string([[maybe_unused]] std::byte* to, [[maybe_unused]] const std::byte* from,
                        [[maybe_unused]] std::size_t size) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // Up to Zen 4, it can be twenty times slower unless both ends are aligned.
  const std::size_t head = until_line(to);
  if (head != until_line(from) && (__builtin_cpu_is("amdfam17h") || __builtin_cpu_is("amdfam19h")))
    return false;
  std::memcpy(to, from, kCacheLine);
  to += head;
  from += head;
  size -= head;
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
  return true;
#else
  return false;
#endif
}

}  // namespace

void copy_frame(std::byte* to, const std::byte* from, std::size_t size) {
  if (size < kShortestString) return copy_bytes(to, from, size);
  if (!try_copy_as_string(to, from, size)) RAILMPI_BEST(copy_lines<false>)(to, from, size);
}

void pack_frame(const Buffer& data, std::size_t offset, MutableBytes into) {
  if (data.contiguous()) return copy_frame(into.data(), data.base + offset, into.size());
  if (into.size() < kShortestString) return data.pack(offset, into);
  constexpr std::size_t kStage = 16 * kKiB;
  alignas(kCacheLine) std::array<std::byte, kStage + kCacheLine> room;
  std::byte* stage = room.data() + kCacheLine - until_line(into.data());
  for (std::size_t done = 0; done < into.size(); done += kStage) {
    const std::size_t size = std::min(kStage, into.size() - done);
    data.pack(offset + done, {stage, size});
    copy_frame(into.data() + done, stage, size);
  }
}

void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size) {
  RAILMPI_BEST(copy_lines<true>)(to, from, size);
}

void finish_copies_past_cache() { hwy::FlushStream(); }

}  // namespace railmpi::datatype
#endif
