// Packing and unpacking. A fragment is found by a division in each loop and a binary search in each
// pattern, so no state is kept from one fragment to the next.
#include "datatype/pack/buffer.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#include "datatype/pack/layout.hpp"
#include "datatype/pack/vector_copy.hpp"

namespace railmpi::datatype {
namespace {

enum class Direction { kGather, kScatter };

// Moves data between the program's memory and a packed fragment. Each function takes the place in
// the fragment and returns the place after what it moved.
template <Direction Way>
class Mover {
 public:
  using Packed = std::conditional_t<Way == Direction::kGather, std::byte*, const std::byte*>;

  // `size` bytes of a loop's stream, from `offset`.
  static Packed loop_part(const Loop& loop, const std::byte* origin, Count offset, Count size,
                          Packed packed) {
    std::byte* at = displaced(origin, loop.displacement + offset / loop.size * loop.stride);
    if (const Count skipped = offset % loop.size; skipped != 0) {
      const Count head = std::min(size, loop.size - skipped);
      packed = copy_part(loop, at, skipped, head, packed);
      at = displaced(at, loop.stride);
      size -= head;
    }
    const Count whole = size / loop.size;
    packed = copies(loop, at, whole, packed);
    const Count tail = size % loop.size;
    if (tail == 0) return packed;
    return copy_part(loop, displaced(at, whole * loop.stride), 0, tail, packed);
  }

 private:
  [[gnu::always_inline]] static Packed run(std::byte* at, Count size, Packed packed) {
    if constexpr (Way == Direction::kGather) {
      copy_bytes(packed, at, size);
    } else {
      copy_bytes(at, packed, size);
    }
    return packed + size;
  }

  // Part of one of a loop's copies.
  static Packed copy_part(const Loop& loop, std::byte* at, Count offset, Count size,
                          Packed packed) {
    if (loop.body == nullptr) return run(displaced(at, offset), size, packed);

    const Pattern& body = *loop.body;
    auto index = std::upper_bound(body.ends.begin(), body.ends.end(), offset) - body.ends.begin();
    if (index != 0) offset -= body.ends[index - 1];
    for (; size != 0; ++index, offset = 0) {
      const Loop& inner = body.loops[index];
      const Count all = inner.count * inner.size;
      const Count part = std::min(size, all - offset);
      packed =
          part == all ? whole_loop(inner, at, packed) : loop_part(inner, at, offset, part, packed);
      size -= part;
    }
    return packed;
  }

  [[gnu::always_inline]] static Packed whole_loop(const Loop& loop, const std::byte* origin,
                                                  Packed packed) {
    std::byte* at = displaced(origin, loop.displacement);
    return loop.is_run() ? run(at, loop.size, packed) : copies(loop, at, loop.count, packed);
  }

  static Packed copies(const Loop& loop, std::byte* at, Count count, Packed packed) {
    const Displacement stride = loop.stride;
    if (loop.body != nullptr) {
      for (; count != 0; --count, at = displaced(at, stride)) {
        for (const Loop& inner : loop.body->loops) packed = whole_loop(inner, at, packed);
      }
      return packed;
    }
    switch (const Count size = loop.size) {
      case 1: return fixed_runs<1>(at, count, stride, packed);
      case 2: return fixed_runs<2>(at, count, stride, packed);
      case 4: return fixed_runs<4>(at, count, stride, packed);
      case 8: return fixed_runs<8>(at, count, stride, packed);
      case 12: return fixed_runs<12>(at, count, stride, packed);
      case 16: return fixed_runs<16>(at, count, stride, packed);
      case 24: return fixed_runs<24>(at, count, stride, packed);
      case 32: return fixed_runs<32>(at, count, stride, packed);
      default:
        for (; count != 0; --count, at = displaced(at, stride)) packed = run(at, size, packed);
        return packed;
    }
  }

  template <std::size_t Width>
  static Packed fixed_runs(std::byte* at, Count count, Displacement stride, Packed packed) {
#pragma GCC unroll 4
    for (; count != 0; --count, at = displaced(at, stride), packed += Width) {
      if constexpr (Way == Direction::kGather) {
        std::memcpy(packed, at, Width);
      } else {
        std::memcpy(at, packed, Width);
      }
    }
    return packed;
  }
};

}  // namespace

void copy_long(std::byte* to, const std::byte* from, std::size_t size) {
  // Beyond any frame, memcpy knows best how to treat the caches.
  if (size >= 2 * kKiB && size <= 128 * kKiB) return copy_frame(to, from, size);
  std::memcpy(to, from, size);
}

void gather(const Layout& layout, const std::byte* base, std::size_t offset, MutableBytes packed) {
  if (packed.empty()) return;
  Mover<Direction::kGather>::loop_part(layout.elements(), base, static_cast<Count>(offset),
                                       std::ssize(packed), packed.data());
}

void scatter(const Layout& layout, std::byte* base, std::size_t offset, ByteView packed) {
  if (packed.empty()) return;
  Mover<Direction::kScatter>::loop_part(layout.elements(), base, static_cast<Count>(offset),
                                        std::ssize(packed), packed.data());
}

void copy(const Buffer& from, const Buffer& to, std::size_t size) {
  if (from.base == to.base && from.layout == to.layout) return;
  if (to.contiguous()) return from.pack(0, {to.base, size});
  if (from.contiguous()) return to.unpack(0, {from.base, size});

  std::array<std::byte, 8 * kKiB> bounce;
  for (std::size_t offset = 0; offset < size; offset += bounce.size()) {
    const MutableBytes fragment(bounce.data(), std::min(bounce.size(), size - offset));
    from.pack(offset, fragment);
    to.unpack(offset, fragment);
  }
}

}  // namespace railmpi::datatype
