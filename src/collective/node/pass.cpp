#include <algorithm>

#include "collective/node/pass_moves.hpp"

namespace railmpi::collective {

template bool Pass::advance(Board&);

// Posts may run a little ahead of their readers. More room would only be more pages to fault in.
std::size_t Pass::reach_on(const Board& board) const {
  return std::min(std::max((most_lag_ + 2) * round_size_, 2 * board.long_piece()),
                  board.capacity());
}

void Pass::take_new_plan(Board& board) {
  board.change_reach(reach_on(board));
  unfinished_ = planned_;
}

void Pass::start(Board& board, Folder& folder) {
  folder_ = &folder;
  board.begin_pass(phases_, reach_on(board));
  pass_ = board.pass();
  round_ = next_ = found_ = 0;
  unfinished_ = planned_;
  runs_.clear();
  mismatch_.reset();
}

void Pass::copy(Planned& move, std::uint64_t number) {
  const Range part = move.pace[number];
  const bool is_last = Pace::is_last(part);
  if (move.from.contiguous()) {
    move.to.unpack(part.start, {move.from.base + part.start, part.size()});
  } else if (is_last) {
    datatype::copy(move.from, move.to, move.pace.total);
  }
  if (!is_last) return;
  if (move.from.size > move.to.size && !mismatch_)
    mismatch_ = {move.member, move.from.size, move.to.size};
  finish(move);
}

Range Pass::slice_of(Range piece, Slice slice) const {
  const std::size_t grains = (piece.size() + grain_ - 1) / grain_;
  const auto start_of = [&](std::size_t index) {
    return std::min(piece.start + grains * index / slice.of * grain_, piece.end);
  };
  return {start_of(slice.index), start_of(slice.index + 1)};
}

int Pass::holder_of(const Tree::Node& node, Range piece, std::size_t offset) const {
  const std::size_t grains = (piece.size() + grain_ - 1) / grain_;
  const bool spares = spares_one_of(node);
  const std::size_t holders = node.count - (spares ? 1 : 0);
  const int holder =
      node.first + static_cast<int>((((offset - piece.start) / grain_ + 1) * holders - 1) / grains);
  return spares && holder >= spared_ ? holder + 1 : holder;
}

}  // namespace railmpi::collective
