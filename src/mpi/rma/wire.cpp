#include "mpi/rma/wire.hpp"

#include <algorithm>

namespace railmpi::mpi::window {
namespace {

using datatype::Count;
using datatype::Loop;
using datatype::Pattern;

constexpr auto kPiece = static_cast<Count>(kLargestPiece);

void describe(const Loop&, Displacement origin, Count offset, Count size, std::vector<Strip>& out);

void describe(const Pattern& body, Displacement origin, Count offset, Count size,
              std::vector<Strip>& out) {
  for (auto [loop, skipped] = body.loop_at(offset); size != 0; ++loop, skipped = 0) {
    const Count part = std::min(size, loop->count * loop->size - skipped);
    describe(*loop, origin, skipped, part, out);
    size -= part;
  }
}

void describe(const Loop& loop, Displacement origin, Count offset, Count size,
              std::vector<Strip>& out) {
  for (const Count end = offset + size; offset != end;) {
    const Displacement at = origin + loop.displacement + offset / loop.size * loop.stride;
    const Count skipped = offset % loop.size;
    Count part = std::min(end - offset, loop.size - skipped);
    if (loop.body != nullptr) {
      describe(*loop.body, at, skipped, part, out);
    } else if (part < loop.size) {
      out.push_back({.offset = at + skipped, .size = part});
    } else {
      out.push_back({at, (end - offset) / loop.size, loop.stride, loop.size});
      part *= out.back().count;
    }
    offset += part;
  }
}

Loop read_strip(ByteReader& command, Count most) {
  const auto [offset, count, stride, size] = command.get<Strip>();
  if (count < 1 || size < 1 || count > most / size) {
    fail(ErrorClass::kIntern, "a one-sided command names {} runs of {} bytes", count, size);
  }
  return {offset, count, stride, size};
}

bool covered(const Loop& loop, const Regions& regions) {
  const __int128_t first = loop.displacement;
  const __int128_t last = first + __int128_t{loop.count - 1} * loop.stride;
  if (regions.cover(std::min(first, last), std::max(first, last) + loop.size)) return true;
  // The gaps between its runs need not be attached.
  for (Count run = 0; run < loop.count; ++run) {
    const __int128_t start = first + __int128_t{run} * loop.stride;
    if (!regions.cover(start, start + loop.size)) return false;
  }
  return true;
}

}  // namespace

void describe(const Buffer& place, std::size_t offset, std::size_t size, std::vector<Strip>& out) {
  const auto origin = reinterpret_cast<Displacement>(place.base);
  const auto from = static_cast<Count>(offset);
  if (place.contiguous()) {
    out.push_back({.offset = origin + from, .size = static_cast<Count>(size)});
  } else {
    describe(place.layout->elements(), origin, from, static_cast<Count>(size), out);
  }
}

Footprint::Footprint(ByteReader& command, std::uint32_t strips) {
  if (strips == 0) fail(ErrorClass::kIntern, "a one-sided command names no place");
  if (strips == 1 && ByteReader(command).get<Strip>().count == 1) {
    const Loop run = read_strip(command, std::numeric_limits<Count>::max());
    offset_ = run.displacement;
    size_ = run.size;
    return;
  }
  std::vector<Loop> loops;
  for (; strips != 0; --strips) {
    const Loop& loop = loops.emplace_back(read_strip(command, kPiece - size_));
    size_ += loop.count * loop.size;
  }
  layout_.emplace(Pattern::of(loops), 0);
}

bool Footprint::within(const Regions& regions) const {
  if (one_run()) return regions.cover(offset_, __int128_t{offset_} + size_);
  return std::ranges::all_of(layout_->pattern()->loops(),
                             [&](const Loop& loop) { return covered(loop, regions); });
}

Buffer Footprint::at(std::byte* base) const {
  return {datatype::displaced(base, offset_), size(), layout_ ? &*layout_ : nullptr};
}

}  // namespace railmpi::mpi::window
