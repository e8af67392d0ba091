// One rank's part in a collective on a board: a few moves, each of which handles a whole stream.
// They take turns, a piece at a time, so a plan does not grow with the size of the data, and the
// stages of a long collective overlap.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "collective/node/board.hpp"
#include "collective/schedule/mismatch.hpp"
#include "datatype/reduce/reduction.hpp"

namespace railmpi::collective {

// Some bytes of a stream.
struct Range {
  std::size_t start = 0;
  std::size_t end = 0;

  Range within(Range other) const {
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

// How a stream is divided.
struct Pace {
  std::size_t total;
  std::size_t piece;
  // A move handles a piece this many rounds after the first move does, so that it seldom waits.
  int lag = 0;

  Range operator[](std::uint64_t number) const {
    return {number * piece, std::min(total, (number + 1) * piece)};
  }
  // For a move so many hops on.
  Pace after(int hops) const { return {total, piece, total > piece ? hops : 0}; }
};

struct Move {
  enum class Kind : std::uint8_t {
    // Posts `from` for `readers`, but for its `slice` or `window`, which no other rank needs.
    kSignal,
    // Reads the stream of `member` into `to`.
    kAwait,
    // Folds a `slice` of the streams of the children of `node` into `to`, or posts that for
    // `readers`, or both. A child that is this rank alone stands for `from`.
    kCombine,
    // Reads the slices of the stream of `node` into `to`.
    kCollect,
    // From `from` to `to`, which are those of `member`.
    kCopy,
  };

  Move(Kind what, Pace how) : pace(how), kind(what) {}

  Pace pace;
  Kind kind;
  // kAwait: the stream may be shorter than its pace says.
  bool at_most = false;
  // kCollect: this rank's slice is in `to` already.
  bool has_own_slice = false;
  // What it posts is read by one other rank, and never by this one.
  bool gives = false;
  // Which of the pass's phases it posts, or for kAwait reads. A node's is its height.
  int phase = 0;
  int member = 0;
  Slice slice;
  datatype::Buffer from;
  datatype::Buffer to;
  // The part of the stream that `to` holds.
  Range window;
  Members readers;
  const Tree::Node* node = nullptr;
  // The last pass in which it came to its end.
  std::uint64_t finished_in = 0;
};

class Pass {
 public:
  // What other ranks read of this one's.
  struct Sent {
    std::uint64_t bytes = 0;
    std::uint64_t streams = 0;
  };

  // Starts a plan. `phases` is the same at every member.
  void clear(int phases) {
    moves_.clear();
    phases_ = phases;
    most_lag_ = 0;
    round_size_ = 0;
    sent_ = {};
  }
  // For kCombine and kCollect. With a `grain`, each member of a node holds a slice of the node's
  // stream, in multiples of that size, but for the one that is `spared`. Otherwise its leader holds
  // all.
  void fold_along(const Tree& tree, const datatype::Reduction& reduction, std::size_t grain,
                  int spared) {
    spared_ = spared;
    tree_ = &tree;
    reduction_ = &reduction;
    grain_ = grain;
  }
  [[gnu::always_inline]] Move& add(Move::Kind kind, Pace pace) {
    if (kind != Move::Kind::kCopy) most_lag_ = std::max(most_lag_, pace.lag);
    return moves_.emplace_back(kind, pace);
  }
  // `copies` is how often others read the whole of it, between them.
  [[gnu::always_inline]] void post(Move& move, int phase, Members readers, std::size_t copies) {
    move.phase = phase;
    move.readers = readers;
    round_size_ += std::min(move.pace.total, move.pace.piece) + Board::kApart;
    sent_.bytes += move.pace.total * copies;
    sent_.streams += copies;
  }
  Sent sent() const { return sent_; }
  // Which of a node's slices that member holds. The index is negative if it holds none.
  Slice slice_in(const Tree::Node& node, int member) const {
    if (!spares_one_of(node)) return {member - node.first, node.count};
    return {member == spared_ ? -1 : member - node.first - (member > spared_), node.count - 1};
  }

  void start(Board&);
  // Does what can be done without waiting, and says whether the pass is over. Tests give it a kind
  // of Board that counts what is read.
  template <typename AnyBoard>
  bool advance(AnyBoard&);
  // Changes whenever advance() gets further.
  std::uint64_t position() const { return round_ * moves_.size() + next_; }
  // The first stream of the wrong length, by member. Others are not left waiting for this rank.
  const std::optional<Mismatch>& mismatch() const { return mismatch_; }

 private:
  // Some of the stream of a node's child.
  struct Run {
    Piece piece;
    std::size_t child;
  };

  template <typename AnyBoard>
  bool signal(AnyBoard&, Move&, std::uint64_t number);
  template <typename AnyBoard>
  bool await(AnyBoard&, Move&, std::uint64_t number);
  template <typename AnyBoard>
  bool combine(AnyBoard&, Move&, std::uint64_t number);
  template <typename AnyBoard>
  bool collect(AnyBoard&, Move&, std::uint64_t number);
  template <typename AnyBoard>
  bool find_runs(AnyBoard&, const Move&, std::uint64_t number, Range wanted);
  template <typename AnyBoard>
  void fold_runs(AnyBoard&, const Tree::Node&, Range, std::byte* out);
  void copy(Move&, std::uint64_t number);
  void fold(const Tree::Node&, std::size_t size, std::byte* out);

  std::byte* stage(std::size_t size) {
    if (stage_.size() < size) stage_.resize(size);
    return stage_.data();
  }

  bool spares_one_of(const Tree::Node& node) const {
    return node.first <= spared_ && spared_ < node.first + node.count;
  }
  // The part of a piece that a move is concerned with.
  Range part_of(Range piece, const Move& move) const {
    return move.slice.of == 0 ? piece.within(move.window) : slice_of(piece, move.slice);
  }
  Range slice_of(Range piece, Slice) const;
  int holder_of(const Tree::Node&, Range piece, std::size_t offset) const;
  void finish(Move& move) {
    move.finished_in = pass_;
    --unfinished_;
  }
  void check_total(int sender, const Piece& piece, const Move& move) {
    const std::size_t expected = move.pace.total;
    if (piece.total == expected || (move.at_most && piece.total < expected)) [[likely]] {
      return;
    }
    if (!mismatch_) mismatch_ = {sender, piece.total, expected};
  }

  std::vector<Move> moves_;
  int phases_ = 0;
  int most_lag_ = 0;
  const Tree* tree_ = nullptr;
  const datatype::Reduction* reduction_ = nullptr;
  std::size_t grain_ = 0;
  int spared_ = -1;
  std::size_t round_size_ = 0;
  Sent sent_;

  std::uint64_t pass_ = 0;
  std::uint64_t round_ = 0;
  std::size_t next_ = 0;
  std::size_t unfinished_ = 0;
  std::optional<Mismatch> mismatch_;
  // How far the move under way has come: in children for kCombine, and in bytes for kCollect.
  std::size_t found_ = 0;
  std::vector<Run> runs_;
  std::vector<const std::byte*> operands_;
  Bytes spare_;
  Bytes stage_;
};

}  // namespace railmpi::collective
