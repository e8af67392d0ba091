// How a Pass makes its moves. Each function that can be held up says whether it was not, and may be
// called again if it was.
#pragma once

#include <utility>

#include "collective/node/pass.hpp"

namespace railmpi::collective {

template <typename AnyBoard>
bool Pass::advance(AnyBoard& board) {
  for (;; ++round_, next_ = 0) {
    for (; next_ < planned_; ++next_) {
      Planned& move = moves_[next_];
      if (move.finished_in == pass_ || std::cmp_less(round_, move.pace.lag)) continue;
      const std::uint64_t number = round_ - move.pace.lag;
      bool moved = true;
      switch (move.kind) {
        case Move::Kind::kSignal: moved = signal(board, move, number); break;
        case Move::Kind::kAwait: moved = await(board, move, number); break;
        case Move::Kind::kCombine: moved = combine(board, move, number); break;
        case Move::Kind::kCollect: moved = collect(board, move, number); break;
        case Move::Kind::kCopy: copy(move, number); break;
      }
      if (!moved) return false;
    }
    if (unfinished_ == 0) break;
    if (std::cmp_greater_equal(round_, most_lag_))
      board.acknowledge((round_ - most_lag_ + 1) * phases_);
  }
  board.end_pass();
  return true;
}

template <typename AnyBoard>
[[gnu::always_inline]] inline bool Pass::signal(AnyBoard& board, Planned& move,
                                                std::uint64_t number) {
  const std::uint64_t index = number * phases_ + move.phase;
  const Range whole = move.pace[number];
  Piece piece{whole.start, whole.size(), move.pace.total, Pace::is_last(whole)};
  if (!board.reserve(index, piece, move.taker)) return false;
  move.write(whole, part_of(whole, move), piece.data);
  board.post(index, piece, move.readers);
  if (Pace::is_last(whole)) finish(move);
  return true;
}

// The writer says how its stream is divided and where it ends, so a wrong count leaves no rank
// waiting.
template <typename AnyBoard>
[[gnu::always_inline]] inline bool Pass::await(AnyBoard& board, Planned& move,
                                               std::uint64_t number) {
  Piece piece;
  if (!board.find(move.member, number * phases_ + move.phase, piece)) return false;
  check_total(move.member, piece, move);
  if (const Range part = move.window.within({piece.offset, piece.end()}); part.size() != 0) {
    move.to.unpack(part.start - move.window.start,
                   {board.read(piece, part.start, part.size()), part.size()});
  }
  if (piece.is_last) finish(move);
  return true;
}

// After a mismatch the other streams may be over, and only our own posts still matter.
template <typename AnyBoard>
[[gnu::always_inline]] inline bool Pass::combine(AnyBoard& board, Planned& move,
                                                 std::uint64_t number) {
  const Range whole = move.pace[number];
  const Range wanted = part_of(whole, move);
  if (!mismatch_ && !find_runs(board, move, number, wanted)) return false;

  const std::uint64_t index = number * phases_ + move.phase;
  Piece piece{wanted.start, wanted.size(), move.pace.total, Pace::is_last(whole)};
  const bool posts = !move.readers.empty();
  if (posts && !board.reserve(index, piece, move.taker)) return false;
  if (!mismatch_ && wanted.size() != 0) {
    std::byte* out = move.to.size != 0 ? move.to.base + (wanted.start - move.window.start)
                                       : folder_->stage(piece.size);
    fold_runs(board, *move.node, wanted, out);
    if (posts) datatype::Buffer{out, piece.size}.pack(0, {piece.data, piece.size});
  }
  if (posts) board.post(index, piece, move.readers);
  runs_.clear();
  found_ = 0;
  if (Pace::is_last(whole)) finish(move);
  return true;
}

// A child that one member holds is awaited even if nothing is wanted of it, as in a barrier.
template <typename AnyBoard>
[[gnu::always_inline]] inline bool Pass::find_runs(AnyBoard& board, const Move& move,
                                                   std::uint64_t number, Range wanted) {
  for (const auto children = tree_->children(*move.node); found_ < children.size(); ++found_) {
    const Tree::Node& child = children[found_];
    if (child.count == 1 && child.leader == board.own()) {
      runs_.push_back({{0, move.pace.total, move.pace.total, true, move.from.base}, found_});
      continue;
    }
    const bool is_sliced = grain_ != 0 && child.count != 1;
    const bool has_begun = is_sliced && !runs_.empty() && runs_.back().child == found_;
    std::size_t offset = has_begun ? runs_.back().piece.end() : wanted.start;
    for (bool wants_more = !is_sliced || offset < wanted.end; wants_more;) {
      const int holder = is_sliced ? holder_of(child, move.pace[number], offset) : child.leader;
      Piece piece;
      if (!board.find(holder, number * phases_ + child.height, piece)) return false;
      check_total(holder, piece, move);
      if (mismatch_) return true;
      runs_.push_back({piece, found_});
      offset = piece.end();
      wants_more = is_sliced && offset < wanted.end;
    }
  }
  return true;
}

template <typename AnyBoard>
[[gnu::always_inline]] inline void Pass::fold_runs(AnyBoard& board, const Tree::Node& node,
                                                   Range range, std::byte* out) {
  const std::span operands = folder_->operands(node.children);
  for (std::size_t offset = range.start, end = 0; offset < range.end; offset = end) {
    const auto holds_offset = [&](const Run& run) {
      return run.piece.offset <= offset && offset < run.piece.end();
    };
    end = range.end;
    for (const Run& run : runs_) {
      if (holds_offset(run)) end = std::min(end, run.piece.end());
    }
    for (const Run& run : runs_) {
      if (holds_offset(run)) operands[run.child] = board.read(run.piece, offset, end - offset);
    }
    folder_->fold(*reduction_, tree_->children(node), {out + (offset - range.start), end - offset});
  }
}

template <typename AnyBoard>
bool Pass::collect(AnyBoard& board, Planned& move, std::uint64_t number) {
  const Range whole = move.pace[number];
  const Range wanted = whole.within(move.window);
  while (found_ < wanted.size() && !mismatch_) {
    const int holder = holder_of(*move.node, whole, wanted.start + found_);
    Piece piece;
    if (!board.find(holder, number * phases_ + move.node->height, piece)) return false;
    check_total(holder, piece, move);
    const Range part = wanted.within({piece.offset, piece.end()});
    if (!mismatch_ && !(move.has_own_slice && holder == board.own())) {
      move.to.unpack(part.start - move.window.start,
                     {board.read(piece, part.start, part.size()), part.size()});
    }
    found_ += part.size();
  }
  found_ = 0;
  if (Pace::is_last(whole)) finish(move);
  return true;
}

}  // namespace railmpi::collective
