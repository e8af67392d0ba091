#include "collective/node/planner.hpp"

namespace railmpi::collective {

// One way, the reader idles during the first piece and the writer during the last, and so at each
// hop. Small pieces are then better, but each costs a flag. In an exchange nobody idles, and where
// ranks take turns on a processor each piece may cost a turn.
std::size_t piece_for(const Board& board, const Tunables& tunables, std::size_t total, Flow flow,
                      int streams, int lag, std::size_t grain) {
  const std::size_t least = tunables.board_least_piece / (flow == Flow::kRelayed ? lag + 1 : 1);
  std::size_t longest = flow == Flow::kExchange ? board.cell_size() : 2 * least;
  std::size_t best = flow == Flow::kExchange
                         ? longest
                         : std::max(least, std::min(total / 8, tunables.board_piece));
  if (board.crowded())
    best = longest = flow == Flow::kExchange ? board.capacity() : board.cell_size();
  // The end of the ring may waste the room of one piece.
  if (total <= longest && (total + Board::kApart) * (streams + 1) <= board.capacity()) return total;
  const std::size_t room =
      board.capacity() / (static_cast<std::size_t>(lag + 2) * streams) - Board::kApart;
  const std::size_t piece = std::min(room, best);
  return std::max(grain, piece / grain * grain);
}

}  // namespace railmpi::collective
