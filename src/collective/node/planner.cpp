#include "collective/node/planner.hpp"

namespace railmpi::collective {

// One way, the reader idles during the first piece and the writer during the last, and so at each
// hop. Small pieces are then better, but each costs a flag. In an exchange nobody idles, and where
// ranks take turns on a processor each piece may cost a turn.
std::size_t piece_for(const Board& board, const Tunables& tunables, std::size_t total, Flow flow,
                      int streams, int lag, std::size_t grain) {
  const std::size_t least = tunables.board_least_piece / (flow == Flow::kRelayed ? lag + 1 : 1);
  const bool exchanges = flow == Flow::kExchange;
  // The longest stream that is not divided at all, and the piece of a longer one.
  std::size_t longest = !exchanges ? (lag == 0 ? 4 : 2) * least
                        : lag == 0 ? board.cell_size()
                                   : board.long_piece();
  std::size_t best =
      exchanges ? board.long_piece() : std::max(least, std::min(total / 8, tunables.board_piece));
  if (board.crowded()) best = longest = exchanges ? board.capacity() : board.long_piece();
  // The end of the ring may waste the room of one piece.
  if (total <= longest && (total + Board::kApart) * (streams + 1) <= board.capacity()) return total;
  const std::size_t room =
      board.capacity() / (static_cast<std::size_t>(lag + 2) * streams) - Board::kApart;
  const std::size_t piece = std::min(room, best);
  return std::max(grain, piece / grain * grain);
}

}  // namespace railmpi::collective
