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
// With fewer, the loops may be so few that a type which is made of this one takes them over.
constexpr Count kFewestListedChanges = 5;

// Gives `visit` the place and size of each run, in the order of the stream.
template <typename Visit>
void for_each_run(const Pattern& pattern, Displacement origin, Visit& visit) {
  for (const Loop& loop : pattern.loops()) {
    for (Count copy = 0; copy < loop.count; ++copy) {
      const Displacement at = origin + loop.displacement + copy * loop.stride;
      loop.body == nullptr ? visit(at, loop.size) : for_each_run(*loop.body, at, visit);
    }
  }
}

struct BlockCutter {
  void operator()(Displacement place, Count size) {
    *next++ = static_cast<std::int32_t>(place);
    while ((size -= width) != 0) *next++ = static_cast<std::int32_t>(place += width);
  }

  Count width;
  std::int32_t* next;
};

struct SliceCutter {
  void operator()(Displacement place, Count size) {
    const Displacement end = place + size;
    do {
      if (place < low || place >= high) {
        last = &slices->push_back(
            {0, static_cast<std::int32_t>(place), static_cast<std::uint32_t>(start)});
        high = place + kVectorSize;
      }
      low = std::min(end, high);
      last->bytes |= first_bytes(low - place) << (place + kVectorSize - high);
      start += low - place;
      place = low;
    } while (place != end);
  }

  Slices* slices;
  Slice* last = nullptr;
  // A run joins the last slice if it starts from `low` to before `high`.
  Displacement low = 0;
  Displacement high = 0;
  Count start = 0;
};

// The greatest common divisor, which is seldom worth a division.
Count common_width(Count width, Count size) {
  if (width != 0 && (width & (width - 1)) == 0) {
    const Count both = width | size;
    return both & -both;
  }
  if (width == 0 || width == size) return size;
  return size % width == 0 ? width : std::gcd(width, size);
}

// Takes all of a census but the width, whose loop can stop early.
struct BlockCounter {
  void operator()(Count units, Count length) {
    const Displacement place = checked_product(units, unit);
    if (place != end) {
      const std::uint64_t next_step = place - start;
      census.changes += next_step != step ? 1 : 0;
      ++census.runs;
      step = next_step;
      start = place;
    }
    const Count bytes = checked_product(length, size);
    end = checked_sum(place, bytes);
    census.size = checked_sum(census.size, bytes);
    census.lowest = std::min(census.lowest, place);
    census.highest_end = std::max(census.highest_end, end);
  }

  Displacement unit;
  Count size;
  Census census{};
  // Of the last run. No run can start at this end, and a step may wrap.
  Displacement end = std::numeric_limits<Displacement>::max();
  std::uint64_t start = 0;
  std::uint64_t step = 0;
};

bool are_short(Count size, Count runs) {
  return std::in_range<std::uint32_t>(size) && size <= kLongestListedRun * runs;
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

[[gnu::flatten, gnu::noinline]] Census Census::of(const BlockList& blocks, Count size) {
  Census census = blocks.for_each(BlockCounter{blocks.unit, size}).census;
  Count length = blocks.lengths.size() == 0 ? 1 : 0;
  for (std::size_t block = 0; length != 1 && block < blocks.lengths.size(); ++block)
    length = common_width(length, blocks.lengths[block]);
  census.width = length * size;
  return census;
}

template <typename Cut>
std::unique_ptr<const BlockTable> BlockTable::make(const Census& census, Displacement lowest,
                                                   const Cut& cut) {
  if (!std::in_range<std::int32_t>(census.highest_end - census.lowest)) return nullptr;
  const Count blocks = census.size / census.width;
  // A slice costs about as much as two blocks.
  const Count most_blocks = (has_byte_masks() ? 2 : kMostBlocksInRun) * census.runs;
  const bool in_blocks = blocks >= kFewestEqualBlocks && blocks <= most_blocks;
  if (!in_blocks && !has_byte_masks()) return nullptr;

  auto table = std::make_unique_for_overwrite<BlockTable>();
  table->origin_ = lowest;
  if (in_blocks) {
    table->width_ = census.width;
    cut(BlockCutter{census.width, table->places_.extend(blocks)});
  } else {
    table->slices_.reserve(census.runs);
    cut(SliceCutter{&table->slices_});
  }
  return table;
}

[[gnu::flatten, gnu::noinline]] std::unique_ptr<const BlockTable> BlockTable::of(
    const Pattern& pattern) {
  const Count runs = pattern.runs();
  if (runs > kMostRunsInLoop * std::ssize(pattern.loops()) || !are_short(pattern.size(), runs))
    return nullptr;
  Census census{.size = pattern.size(), .runs = runs};
  const auto count = [&census](Displacement place, Count size) {
    census.width = common_width(census.width, size);
    census.lowest = std::min(census.lowest, place);
    census.highest_end = std::max(census.highest_end, place + size);
  };
  for_each_run(pattern, 0, count);
  return make(census, census.lowest,
              [&](auto&& cutter) { for_each_run(pattern, -census.lowest, cutter); });
}

[[gnu::flatten, gnu::noinline]] std::unique_ptr<const BlockTable> BlockTable::of(
    const RunList& list) {
  const Census& census = list.census;
  if (census.changes < kFewestListedChanges || 2 * census.runs > kMostRunsInLoop * census.changes ||
      !are_short(census.size, census.runs)) {
    return nullptr;
  }
  return make(census, list.lowest(), [&](auto&& cutter) { list.for_each(cutter); });
}

void BlockTable::add_runs_to(PatternBuilder& builder) const {
  for (const std::int32_t place : places_) builder.add_run(origin_ + place, width_);
  for (const Slice& slice : slices_) {
    for (ByteMask left = slice.bytes; left != 0;) {
      const int skipped = std::countr_zero(left);
      const int size = std::countr_one(left >> skipped);
      builder.add_run(origin_ + slice.place + skipped, size);
      left &= ~first_bytes(skipped + size);
    }
  }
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
