#include "datatype/pack/buffer.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "datatype/pack/runs.hpp"
#include "datatype/pack/strided.hpp"
#include "datatype/pack/vector_copy.hpp"
#include "datatype/pack/walk.hpp"

namespace railmpi::datatype {
namespace {

// Finding a place in two layouts costs about as much as a second copy of this many bytes.
constexpr Count kShortestDirect = kKiB;

// How far the bytes of one loop are from those of another, if that is all that differs.
std::optional<Displacement> shift_between(const Loop& from, const Loop& to) {
  if (from.size != to.size || from.count != to.count || from.stride != to.stride) return {};
  const Displacement shift = to.displacement - from.displacement;
  if (from.body == to.body) return shift;
  if (from.body == nullptr || from.body->only_loop() == nullptr) return {};
  if (to.body == nullptr || to.body->only_loop() == nullptr) return {};
  const auto inner = shift_between(*from.body->only_loop(), *to.body->only_loop());
  return inner ? std::optional(shift + *inner) : inner;
}

// Copies some of the `left` bytes from `offset` with no buffer between, and returns how many. That
// needs a long run on either side, or runs of one size on both.
Count copy_directly(const Buffer& from, const Buffer& to, Count offset, Count left) {
  const Loop source = strip_at(*from.layout, offset);
  const Loop target = strip_at(*to.layout, offset);
  const std::byte* in = displaced(from.base, source.displacement);
  std::byte* out = displaced(to.base, target.displacement);
  if (source.size == target.size) {
    const Count count = std::min({source.count, target.count, left / source.size});
    if (count * source.size >= kShortestDirect) {
      copy_strided(out, in, source.size, {count, target.stride, source.stride});
      return count * source.size;
    }
  }
  const Count run = std::min(left, std::max(source.size, target.size));
  if (run < kShortestDirect) return 0;
  if (source.size >= target.size) {
    to.unpack(offset, ByteView(in, run));
  } else {
    from.pack(offset, MutableBytes(out, run));
  }
  return run;
}

}  // namespace

void copy_long(std::byte* to, const std::byte* from, std::size_t size) {
  // Beyond any frame, memcpy knows best how to treat the caches.
  if (size >= 2 * kKiB && size <= 128 * kKiB) return copy_frame(to, from, size);
  std::memcpy(to, from, size);
}

void gather(const Layout& layout, const std::byte* base, std::size_t offset, MutableBytes packed) {
  walk<Direction::kGather>(layout, {displaced(packed.data(), -offset), base}, offset,
                           packed.size());
}

void scatter(const Layout& layout, std::byte* base, std::size_t offset, ByteView packed) {
  walk<Direction::kScatter>(layout, {base, displaced(packed.data(), -offset)}, offset,
                            packed.size());
}

void copy(const Buffer& from, const Buffer& to, std::size_t size) {
  if (from.base == to.base && from.layout == to.layout) return;
  if (to.contiguous()) return from.pack(0, {to.base, size});
  if (from.contiguous()) return to.unpack(0, {from.base, size});
  if (const auto shift = shift_between(from.layout->elements(), to.layout->elements()))
    return walk<Direction::kMirror>(*from.layout, {displaced(to.base, *shift), from.base}, 0, size);

  std::array<std::byte, 8 * kKiB> bounce;
  for (std::size_t offset = 0, part = 0; offset < size; offset += part) {
    part = size - offset < kShortestDirect ? 0 : copy_directly(from, to, offset, size - offset);
    if (part != 0) continue;
    part = std::min(bounce.size(), size - offset);
    from.pack(offset, {bounce.data(), part});
    to.unpack(offset, {bounce.data(), part});
  }
}

}  // namespace railmpi::datatype
