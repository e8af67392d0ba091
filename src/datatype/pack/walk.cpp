// A fragment is found by a division in each loop and a binary search in each pattern, so no state
// is kept from one fragment to the next.
#include "datatype/pack/walk.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/bytes.hpp"
#include "base/system/spin.hpp"
#include "datatype/pack/block_table.hpp"
#include "datatype/pack/strided.hpp"

namespace railmpi::datatype {
namespace {

constexpr auto kLine = static_cast<Count>(kCacheLine);

// Small elements are taken a field at a time, in tiles that stay in the first-level cache.
constexpr Count kLargestTiled = 256;
constexpr Count kFewestTiled = 8;
constexpr Count kElementsInTile = 32;

// How many copies of a loop's body to take together, run by run. One means each by itself.
Count tile_of(const Loop& loop, Count count) {
  const Pattern& body = *loop.body;
  if (count == 1 || body.table() != nullptr) return 1;
  // Copies that share cache lines, as the columns of a matrix do, then fetch each line once.
  const Displacement stride = std::abs(loop.stride);
  if (stride != 0 && stride < kLine && loop.size > kLine) return std::min(count, kLine / stride);
  if (count < kFewestTiled || loop.size > kLargestTiled) return 1;
  // A long row has no branches to save.
  return body.runs() > kFewestTiled * std::ssize(body.loops()) ? 1 : kElementsInTile;
}

// In each function, the sides are those of the origin of the loop or pattern, and of the start of
// its stream.
template <Direction Way>
class Walker {
 public:
  static void loop_part(const Loop& loop, Sides<Way> sides, Count offset, Count size) {
    const Count first = offset < loop.size ? 0 : offset / loop.size;
    sides = sides.at(loop.displacement + first * loop.stride, first * loop.size);
    if (const Count skipped = offset - first * loop.size; skipped != 0 || size < loop.size) {
      const Count head = std::min(size, loop.size - skipped);
      copy_part(loop, sides, skipped, head);
      sides = sides.at(loop.stride, loop.size);
      size -= head;
      if (size == 0) return;
    }
    const Count whole = size / loop.size;
    if (whole != 0) copies(loop, sides, whole);
    if (const Count tail = size % loop.size; tail != 0)
      copy_part(loop, sides.at(whole * loop.stride, whole * loop.size), 0, tail);
  }

 private:
  [[gnu::always_inline]] static void run(Sides<Way> sides, Count size) {
    copy_bytes(sides.to, sides.from, size);
  }

  // Part of one of a loop's copies.
  static void copy_part(const Loop& loop, Sides<Way> sides, Count offset, Count size) {
    if (loop.body == nullptr) return run(sides.at(offset, offset), size);
    const Pattern& body = *loop.body;
    if (body.table() != nullptr) return body.table()->copy_part(sides, offset, size);

    auto [inner, skipped] = body.loop_at(offset);
    for (sides = sides.at(0, offset - skipped); size != 0; ++inner, skipped = 0) {
      const Count all = inner->count * inner->size;
      const Count part = std::min(size, all - skipped);
      part == all ? whole_loop(*inner, sides) : loop_part(*inner, sides, skipped, part);
      sides = sides.at(0, all);
      size -= part;
    }
  }

  [[gnu::always_inline]] static void whole_loop(const Loop& loop, Sides<Way> sides) {
    sides = sides.at(loop.displacement, 0);
    loop.is_run() ? run(sides, loop.size) : copies(loop, sides, loop.count);
  }

  static Axis axis_of(const Loop& loop, Count count) {
    return Sides<Way>::axis(count, loop.stride, loop.size);
  }

  // Here the sides are those of the first copy.
  static void copies(const Loop& loop, Sides<Way> sides, Count count) {
    if (loop.body == nullptr)
      return copy_strided(sides.to, sides.from, loop.size, axis_of(loop, count));
    const Pattern& body = *loop.body;
    if (const Count tile = tile_of(loop, count); tile > 1)
      return copies_in_tiles(loop, sides, count, tile);
    if (body.table() != nullptr) return body.table()->copy_whole(sides, axis_of(loop, count));
    if (const Loop* row = body.only_loop(); row != nullptr && row->body == nullptr) {
      const auto [to, from] = sides.at(row->displacement, 0);
      return copy_strided(to, from, row->size, axis_of(*row, row->count), axis_of(loop, count));
    }
    for (; count != 0; --count, sides = sides.at(loop.stride, loop.size)) {
      Sides<Way> next = sides;
      for (const Loop& inner : body.loops()) {
        whole_loop(inner, next);
        next = next.at(0, inner.count * inner.size);
      }
    }
  }

  static void copies_in_tiles(const Loop& loop, Sides<Way> sides, Count count, Count tile) {
    while (count != 0) {
      const Axis across = axis_of(loop, std::min(tile, count));
      count -= across.count;
      const Sides<Way> next = sides.at(across.count * loop.stride, across.count * loop.size);
      if (loop.size <= kLargestTiled) {
        const Axis ahead = axis_of(loop, std::min(tile, count));
        for (Count i = 0; i < ahead.count; ++i) {
          claim_line(displaced(next.to, i * ahead.to));
          __builtin_prefetch(displaced(next.from, i * ahead.from));
        }
      }
      each_run_across(*loop.body, sides, across);
      sides = next;
    }
  }

  // Copies each of a pattern's runs in all the elements of a tile.
  static void each_run_across(const Pattern& pattern, Sides<Way> sides, const Axis& across) {
    for (const Loop& loop : pattern.loops()) {
      const Sides<Way> first = sides.at(loop.displacement, 0);
      if (loop.body == nullptr) {
        copy_strided(first.to, first.from, loop.size, across, axis_of(loop, loop.count));
      } else {
        for (Count copy = 0; copy < loop.count; ++copy)
          each_run_across(*loop.body, first.at(copy * loop.stride, copy * loop.size), across);
      }
      sides = sides.at(0, loop.count * loop.size);
    }
  }
};

}  // namespace

template <Direction Way>
void walk(const Layout& layout, Sides<Way> sides, Count offset, Count size) {
  if (size != 0) Walker<Way>::loop_part(layout.elements(), sides, offset, size);
}

template void walk(const Layout&, Sides<Direction::kGather>, Count, Count);
template void walk(const Layout&, Sides<Direction::kScatter>, Count, Count);
template void walk(const Layout&, Sides<Direction::kMirror>, Count, Count);

}  // namespace railmpi::datatype
