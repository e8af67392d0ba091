// What a collective on a board is made of. Each move handles a whole stream of bytes.
#pragma once

#include <algorithm>

#include "collective/node/tree.hpp"
#include "datatype/pack/vector_copy.hpp"

namespace railmpi::collective {

// Some bytes of a stream.
struct Range {
  std::size_t start = 0;
  std::size_t end = 0;

  [[gnu::always_inline]] Range within(Range other) const {
    const std::size_t later = std::max(start, other.start);
    return {later, std::max(later, std::min(end, other.end))};
  }
  std::size_t size() const { return end - start; }
};

// Which of the equal slices of each piece, if it has any.
struct Slice {
  int index = 0;
  int of = 0;
};

// How a stream is divided. The pieces go from its end to its start, like a message's fragments.
struct Pace {
  std::size_t total = 0;
  std::size_t piece = 0;
  // A move handles a piece this many rounds after the first move does, so that it seldom waits.
  int lag = 0;

  bool is_one_piece() const { return total <= piece; }
  Range operator[](std::uint64_t number) const {
    if (is_one_piece()) return {0, total};
    const std::size_t start = (last() - number) * piece;
    return {start, std::min(total, start + piece)};
  }
  std::uint64_t last() const { return is_one_piece() ? 0 : (total - 1) / piece; }
  static bool is_last(Range piece) { return piece.start == 0; }
  // For a move so many hops on.
  [[gnu::always_inline]] Pace after(int hops) const {
    return {total, piece, is_one_piece() ? 0 : hops};
  }
};

struct Move {
  enum class Kind : std::uint8_t {
    // Posts `from` for `readers`, but for its `slice` or `window`, which no other rank needs.
    kSignal,
    // Reads the stream of `member` into `to`.
    kAwait,
    // Folds the `slice` or `window` of the streams of the children of `node` into `to`, or posts
    // that for `readers`, or both. A child that is this rank alone stands for `from`.
    kCombine,
    // Reads the slices of the stream of `node` into `to`.
    kCollect,
    // From `from` to `to`, which are those of `member`.
    kCopy,
  };

  Kind kind{};
  Pace pace{};
  datatype::Buffer from{};
  datatype::Buffer to{};
  // The part of the stream that `to` holds.
  Range window{};
  Slice slice{};
  const Tree::Node* node = nullptr;
  int member = 0;
  // Which of the pass's phases it posts, or for kAwait reads. A node's is its height.
  int phase = 0;
  Members readers{};
  // For the report: how often other ranks read the whole stream, between them.
  std::size_t copies = 0;
  // The one rank that reads what it posts, if that is certain. It is not this one.
  int taker = -1;
  // kAwait: the stream may be shorter than its pace says.
  bool at_most = false;
  // kCollect: this rank's slice is in `to` already.
  bool has_own_slice = false;

  [[gnu::always_inline]] bool accepts(std::size_t total) const {
    return total == pace.total || (at_most && total < pace.total);
  }
  // kSignal: puts `part` of the stream at `place`, but for a `gap` in it.
  [[gnu::always_inline]] void write(Range part, Range gap, std::byte* place) const {
    if (!from.contiguous()) [[unlikely]] {
      datatype::pack_frame(from, part.start, {place, part.size()});
    } else if (gap.size() == 0) {
      from.pack(part.start, {place, part.size()});
    } else {
      from.pack(part.start, {place, gap.start - part.start});
      from.pack(gap.end, {place + (gap.end - part.start), part.end - gap.end});
    }
  }
};

// What other ranks read of this one's.
struct Posted {
  std::uint64_t bytes = 0;
  std::uint64_t streams = 0;

  [[gnu::always_inline]] void count(const Move& move) {
    bytes += move.pace.total * move.copies;
    streams += move.copies;
  }
};

}  // namespace railmpi::collective
