// One rank's part in a collective on a board: a few moves, planned beforehand.
// They take turns, a piece at a time, so a plan does not grow with the size of the data, and the
// stages of a long collective overlap.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "collective/node/board.hpp"
#include "collective/node/folder.hpp"
#include "collective/node/move.hpp"
#include "collective/schedule/mismatch.hpp"

namespace railmpi::collective {

class Pass {
 public:
  static constexpr bool kHasSlices = true;

  // Starts a plan. `phases` is the same at every member.
  bool begin(int phases, const Pace& /*longest*/) {
    planned_ = 0;
    phases_ = phases;
    most_lag_ = 0;
    round_size_ = 0;
    posted_ = {};
    return true;
  }
  // For kCombine. A node's leader holds all of the node's stream.
  void fold_along(const Tree& tree, const datatype::Reduction& reduction) {
    tree_ = &tree;
    reduction_ = &reduction;
    fold_in_slices(0, -1);
  }
  // Each member of a node then holds a slice, in multiples of `grain`, but for one that is
  // `spared`.
  void fold_in_slices(std::size_t grain, int spared) {
    grain_ = grain;
    spared_ = spared;
  }
  [[gnu::always_inline]] void add(const Move& move) {
    // A late copy must not hold back the acknowledgements.
    if (move.kind != Move::Kind::kCopy) most_lag_ = std::max(most_lag_, move.pace.lag);
    if (!move.readers.empty())
      round_size_ += std::min(move.pace.total, move.pace.piece) + Board::kApart;
    posted_.count(move);
    // In place, so that its fields are stored as they are worked out.
    if (planned_ == moves_.size()) [[unlikely]] {
      moves_.emplace_back();
    }
    moves_[planned_++] = {move};
  }
  Posted posted() const { return posted_; }
  // Which of a node's slices that member holds. The index is negative if it holds none.
  Slice slice_in(const Tree::Node& node, int member) const {
    if (!spares_one_of(node)) return {member - node.first, node.count};
    return {member == spared_ ? -1 : member - node.first - (member > spared_ ? 1 : 0),
            node.count - 1};
  }

  void start(Board&, Folder&);
  // It was planned anew, with as many phases, between start() and its first move.
  void take_new_plan(Board&);
  // Does what can be done without waiting, and says whether the pass is over. Tests give it a kind
  // of Board that counts what is read.
  template <typename AnyBoard>
  bool advance(AnyBoard&);
  // Changes whenever advance() gets further.
  std::uint64_t position() const { return round_ * planned_ + next_; }
  // The first stream of the wrong length, by member. Others are not left waiting for this rank.
  const std::optional<Mismatch>& mismatch() const { return mismatch_; }

 private:
  struct Planned : Move {
    // The last pass in which it came to its end.
    std::uint64_t finished_in = 0;
  };

  // Some of the stream of a node's child.
  struct Run {
    Piece piece;
    std::size_t child;
  };

  template <typename AnyBoard>
  bool signal(AnyBoard&, Planned&, std::uint64_t number);
  template <typename AnyBoard>
  bool await(AnyBoard&, Planned&, std::uint64_t number);
  template <typename AnyBoard>
  bool combine(AnyBoard&, Planned&, std::uint64_t number);
  template <typename AnyBoard>
  bool collect(AnyBoard&, Planned&, std::uint64_t number);
  template <typename AnyBoard>
  bool find_runs(AnyBoard&, const Move&, std::uint64_t number, Range wanted);
  template <typename AnyBoard>
  void fold_runs(AnyBoard&, const Tree::Node&, Range, std::byte* out);
  void copy(Planned&, std::uint64_t number);
  std::size_t reach_on(const Board&) const;

  bool spares_one_of(const Tree::Node& node) const {
    return node.first <= spared_ && spared_ < node.first + node.count;
  }
  // The part of a piece that a move is concerned with.
  Range part_of(Range piece, const Move& move) const {
    return move.slice.of == 0 ? piece.within(move.window) : slice_of(piece, move.slice);
  }
  Range slice_of(Range piece, Slice) const;
  int holder_of(const Tree::Node&, Range piece, std::size_t offset) const;
  void finish(Planned& move) {
    move.finished_in = pass_;
    --unfinished_;
  }
  void check_total(int sender, const Piece& piece, const Move& move) {
    if (!move.accepts(piece.total) && !mismatch_)
      mismatch_ = {sender, piece.total, move.pace.total};
  }

  // Those past `planned_` are kept for their memory.
  std::vector<Planned> moves_;
  std::size_t planned_ = 0;
  int phases_ = 0;
  int most_lag_ = 0;
  const Tree* tree_ = nullptr;
  const datatype::Reduction* reduction_ = nullptr;
  std::size_t grain_ = 0;
  int spared_ = -1;
  std::size_t round_size_ = 0;
  Posted posted_;

  std::uint64_t pass_ = 0;
  std::uint64_t round_ = 0;
  std::size_t next_ = 0;
  std::size_t unfinished_ = 0;
  std::optional<Mismatch> mismatch_;
  // How far the move under way has come: in children for kCombine, and in bytes for kCollect.
  std::size_t found_ = 0;
  std::vector<Run> runs_;
  Folder* folder_ = nullptr;
};

}  // namespace railmpi::collective
