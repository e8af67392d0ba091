#include "datatype/pack/block_table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/bytes.hpp"
#include "datatype/pack/block_move.hpp"

namespace railmpi::datatype {
namespace {

// These are averages. They also keep a table smaller than the loops that it lists, or near it.
constexpr Count kMostRunsInLoop = 8;
constexpr Count kMostBlocksInRun = 4;
constexpr Count kLongestListedRun = 256;
// Fewer are better taken one at a time across many elements.
constexpr Count kFewestEqualBlocks = 16;

// Gives `visit` the place and size of each run, in the order of the stream. It is passed along by
// value, so that its state stays in registers.
template <typename Visit>
Visit for_each_run(const Pattern& pattern, Displacement origin, Visit visit) {
  for (const Loop& each : pattern.loops) {
    const Loop loop = each;
    for (Count copy = 0; copy < loop.count; ++copy) {
      const Displacement at = origin + loop.displacement + copy * loop.stride;
      if (loop.body == nullptr) {
        visit(at, loop.size);
      } else {
        visit = for_each_run(*loop.body, at, visit);
      }
    }
  }
  return visit;
}

bool within_32_bits(Displacement place, Count size) {
  return std::in_range<std::int32_t>(place) && std::in_range<std::int32_t>(place + size);
}

struct BlockCutter {
  void operator()(Displacement place, Count size) {
    fits &= within_32_bits(place, size);
    for (Count part = 0; part < size; part += width)
      *next++ = static_cast<std::int32_t>(place + part);
  }

  Count width;
  std::int32_t* next;
  bool fits = true;
};

struct SliceCutter {
  void operator()(Displacement place, Count size) {
    fits &= within_32_bits(place, size);
    for (const Displacement end = place + size; place != end; place = low) {
      if (place < low || place >= high) {
        last = &slices->emplace_back();
        *last = {0, static_cast<std::int32_t>(place), static_cast<std::uint32_t>(start)};
        high = place + kVectorSize;
      }
      low = std::min(end, high);
      last->bytes |= first_bytes(low - place) << (place + kVectorSize - high);
      start += low - place;
    }
  }

  std::vector<Slice>* slices;
  Slice* last = nullptr;
  // A run joins the last slice if it starts from `low` to before `high`.
  Displacement low = 0;
  Displacement high = 0;
  Count start = 0;
  bool fits = true;
};

Displacement first_place(const Pattern& pattern) {
  const Loop& loop = pattern.loops.front();
  return loop.displacement + (loop.body == nullptr ? 0 : first_place(*loop.body));
}

// The greatest size that divides that of every run, and `width`.
Count common_width(const Pattern& pattern, Count width) {
  for (const Loop& loop : pattern.loops) {
    if (loop.body != nullptr) {
      width = common_width(*loop.body, width);
    } else if (width != 0 && (width & (width - 1)) == 0) {
      const Count both = width | loop.size;
      width = both & -both;
    } else if (width == 0 || loop.size % width != 0) {
      width = std::gcd(width, loop.size);
    }
  }
  return width;
}

template <Direction Way, typename Move>
[[gnu::noinline]] void copy_equal_blocks(Sides<Way> sides, std::span<const std::int32_t> places,
                                         const Move move) {
#pragma GCC unroll 4
  for (const std::int32_t place : places) {
    const auto [to, from] = sides.at(place, 0);
    move(to, from);
    sides = sides.at(0, move.size());
  }
}

// The part of a slice that lies from `offset` to `end` in the stream.
Slice trimmed(Slice slice, Count offset, Count end) {
  for (; slice.start < offset; ++slice.start) slice.bytes &= slice.bytes - 1;
  for (Count excess = slice.start + slice.size() - end; excess > 0; --excess)
    slice.bytes ^= std::bit_floor(slice.bytes);
  return slice;
}

}  // namespace

std::shared_ptr<const BlockTable> BlockTable::of(const Pattern& pattern) {
  if (pattern.loops.size() < 2 || pattern.runs > kMostRunsInLoop * std::ssize(pattern.loops) ||
      pattern.size() > kLongestListedRun * pattern.runs ||
      !std::in_range<std::uint32_t>(pattern.size())) {
    return nullptr;
  }
  const Count width = common_width(pattern, 0);
  const Count blocks = pattern.size() / width;
  // A slice costs about as much as two blocks.
  const Count most_blocks = (has_byte_masks() ? 2 : kMostBlocksInRun) * pattern.runs;
  const bool in_blocks = blocks >= kFewestEqualBlocks && blocks <= most_blocks;
  if (!in_blocks && !has_byte_masks()) return nullptr;

  auto table = std::make_shared<BlockTable>();
  table->origin_ = first_place(pattern);
  const auto fits = [&](auto cutter) {
    return for_each_run(pattern, -table->origin_, cutter).fits;
  };
  if (in_blocks) {
    table->width_ = width;
    table->places_.resize(blocks);
    if (!fits(BlockCutter{width, table->places_.data()})) return nullptr;
  } else {
    table->slices_.reserve(pattern.runs);
    if (!fits(SliceCutter{&table->slices_})) return nullptr;
  }
  return table;
}

template <Direction Way>
void BlockTable::copy_blocks(Sides<Way> sides, Count offset, Count size) const {
  const auto copy_within = [&](Count block, Count start, Count end) {
    const auto [to, from] = sides.at(places_[block] + start - block * width_, start);
    copy_bytes(to, from, end - start);
  };
  const Count end = offset + size;
  Count first = offset / width_;
  const Count last = end / width_;
  if (first == last) return copy_within(first, offset, end);
  if (offset != first * width_) {
    copy_within(first, offset, (first + 1) * width_);
    ++first;
  }
  const auto places = std::span(places_).subspan(first, last - first);
  with_block_move(width_,
                  [&](auto move) { copy_equal_blocks(sides.at(0, first * width_), places, move); });
  if (end != last * width_) copy_within(last, last * width_, end);
}

template <Direction Way>
void BlockTable::copy_sliced(Sides<Way> sides, Count offset, Count size) const {
  const auto slice_at = [&](Count byte) {
    return std::ranges::upper_bound(slices_, byte, {}, &Slice::start) - 1;
  };
  const auto copy_within = [&](const Slice& slice) {
    const Slice part = trimmed(slice, offset, offset + size);
    copy_slices(sides, {&part, 1}, {});
  };
  const auto first = slice_at(offset);
  const auto last = slice_at(offset + size - 1);
  copy_within(*first);
  if (first == last) return;
  copy_slices(sides, {first + 1, last}, {});
  copy_within(*last);
}

template <Direction Way>
void BlockTable::copy_part(Sides<Way> sides, Count offset, Count size) const {
  sides = sides.at(origin_, 0);
  width_ != 0 ? copy_blocks(sides, offset, size) : copy_sliced(sides, offset, size);
}

template <Direction Way>
void BlockTable::copy_whole(Sides<Way> sides, const Axis& elements) const {
  sides = sides.at(origin_, 0);
  if (width_ != 0) {
    return with_block_move(width_, [&](auto move) {
      for (Count left = elements.count; left != 0; --left, sides = sides.after(elements))
        copy_equal_blocks(sides, places_, move);
    });
  }
  copy_slices(sides, slices_, elements);
}

template void BlockTable::copy_part(Sides<Direction::kGather>, Count, Count) const;
template void BlockTable::copy_part(Sides<Direction::kScatter>, Count, Count) const;
template void BlockTable::copy_part(Sides<Direction::kMirror>, Count, Count) const;
template void BlockTable::copy_whole(Sides<Direction::kGather>, const Axis&) const;
template void BlockTable::copy_whole(Sides<Direction::kScatter>, const Axis&) const;
template void BlockTable::copy_whole(Sides<Direction::kMirror>, const Axis&) const;

}  // namespace railmpi::datatype
