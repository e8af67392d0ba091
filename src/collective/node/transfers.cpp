// The collectives that only move data. A block is posted once, and each rank that wants it reads it
// from there. On a host of many ranks, blocks so short that their flags would outweigh them are
// packed together first.
#include "collective/node/planner.hpp"

namespace railmpi::collective {
namespace {

// In an exchange a rank posts its next piece before it reads the others' last.
constexpr int kExchangeLag = 1;

int wrapped(int member, int members) { return member < members ? member : member - members; }

}  // namespace

// The reader idles during the first piece and the writer during the last, so small ones are better,
// but each costs a flag. Where ranks take turns on a processor, each may cost a turn.
Pace BoardPlanner::pace_of_long(std::size_t total, int streams, int lag, std::size_t grain) const {
  const std::size_t least = tunables_.board_least_piece;
  const std::size_t share = static_cast<std::size_t>(lag + 2) * streams;
  if (total <= least && (total + Board::kApart) * share <= board_.capacity()) return {total, total};
  const std::size_t room = board_.capacity() / share - Board::kApart;
  const std::size_t best = std::max(least, std::min(total / 8, tunables_.board_piece));
  const std::size_t piece = board_.crowded() ? room : std::min(room, best);
  return {total, std::max(grain, piece / grain * grain)};
}

// `from` may be shorter than `to`.
void BoardPlanner::copy(const Buffer& from, const Buffer& to, std::size_t piece) {
  const bool same = from.base == to.base && from.layout == to.layout && from.size <= to.size;
  if (same || from.size == 0) return;
  Move& move = pass_.add(Move::Kind::kCopy, {std::min(from.size, to.size), piece});
  move.from = from;
  move.to = to;
  move.member = board_.own();
}

// One cache would otherwise serve every other, so long data are passed on by the leaders.
void BoardPlanner::broadcast(const Buffer& data, int root) {
  pass_.clear(1);
  const Pace pace = pace_of(data.size, 1, 0);
  const Tree& tree = board_.by_place();
  const bool relays = tree.top().height > 1 && data.size >= tunables_.board_relay_from;
  if (root == board_.own()) {
    signal(data, pace, 0, board_.everyone(), relays ? tree.top().children : board_.size() - 1);
    return;
  }
  if (!relays) {
    await(root, 0, data);
    return;
  }
  const auto path = tree.path();
  std::size_t led = 0;
  while (led + 2 < path.size() && path[led + 1]->leader == board_.own()) ++led;
  await(led + 2 == path.size() ? root : path[led + 1]->leader, 0, data);
  if (led != 0) signal(data, pace, 0, tree.members(*path[led]), path[led]->children - 1);
}

bool BoardPlanner::packs_blocks(std::size_t block) const {
  return board_.by_rank().top().height > 1 && block <= tunables_.board_packing_limit &&
         block * board_.size() <= board_.capacity() / 8;
}

// Each leader gathers its node's blocks, and those below the top post them.
void BoardPlanner::gather_below_top(const Buffer& own, Members top_readers) {
  const Tree& tree = board_.by_rank();
  const auto path = tree.path();
  std::size_t led = 0;
  while (led + 2 < path.size() && path[led + 1]->leader == board_.own()) ++led;
  const std::size_t size = path[led]->count * own.size;
  const Buffer blocks = led == 0 ? own : Buffer{scratch_.take(size), size};
  copy(own, blocks, own.size);
  for (std::size_t level = 1; level <= led; ++level) {
    for (const Tree::Node& child : tree.children(*path[level]).subspan(1)) {
      const std::size_t start = (child.first - board_.own()) * own.size;
      await(child.leader, 0, {blocks.base + start, child.count * own.size});
    }
  }
  const bool is_below_top = led + 2 == path.size();
  signal(blocks, {size, size}, 0, is_below_top ? top_readers : board_.only(path[led + 1]->leader), 1);
}

void BoardPlanner::await_below_top(const Blocks& receive) {
  for (const Tree::Node& child : board_.by_rank().children(board_.by_rank().top()))
    await(child.leader, 0, receive.range(child.first, child.count));
}

void BoardPlanner::gather(const std::optional<Buffer>& send, const Blocks& receive, int root,
                          bool equal) {
  pass_.clear(1);
  const Buffer own = send ? *send : receive[root];
  if (equal && packs_blocks(own.size)) {
    gather_below_top(own, board_.only(root));
    if (root == board_.own()) await_below_top(receive);
    return;
  }
  const Pace pace = pace_of(own.size, 1, 0);
  if (root != board_.own()) {
    signal(own, pace, 0, board_.only(root), 1);
    return;
  }
  copy(own, receive[root], pace.piece);
  for (int step = 1; step < board_.size(); ++step) {
    const int member = wrapped(root + step, board_.size());
    await(member, 0, receive[member]).at_most = true;
  }
}

void BoardPlanner::scatter(const Blocks& send, const std::optional<Buffer>& receive, int root,
                           bool equal) {
  const int size = board_.size();
  const int rank = board_.own();
  const Buffer own = rank == root ? send[root] : *receive;
  const bool packs = equal && packs_blocks(own.size);
  pass_.clear(packs ? 1 : size - 1);
  if (rank != root) {
    Move& move = await(root, packs ? 0 : wrapped(rank - root + size, size) - 1, own);
    move.at_most = !packs;
    if (packs) move.pace.total = size * own.size;
    if (packs) move.window = {rank * own.size, (rank + 1) * own.size};
    return;
  }
  if (packs) signal(send.range(0, size), pace_of(size * own.size, 1, 0), 0, board_.everyone(), 1);
  for (int step = 1; step < size && !packs; ++step) {
    const int member = wrapped(root + step, size);
    const Buffer block = send[member];
    signal(block, pace_of(block.size, size - 1, 0), step - 1, board_.only(member), 1);
  }
  if (receive) copy(own, *receive, pace_of(own.size, size - 1, 0).piece);
}

void BoardPlanner::allgather(const Buffer& own, const Blocks& receive) {
  const int size = board_.size();
  if (receive.equal() && packs_blocks(own.size)) {
    pass_.clear(2);
    const Tree& tree = board_.by_rank();
    const Tree::Node& followers = following(tree);
    const Buffer all = receive.range(0, size);
    gather_below_top(own, finishers(tree));
    if (followers.leader != board_.own()) {
      await(followers.leader, 1, all);
      return;
    }
    await_below_top(receive);
    signal(all, {all.size, all.size}, 1, tree.members(followers), followers.count - 1);
    return;
  }
  pass_.clear(1);
  const Pace pace = pace_of(own.size, 1, kExchangeLag);
  signal(own, pace, 0, board_.everyone(), size - 1);
  copy(own, receive[board_.own()], pace.piece);
  for (int step = 1; step < size; ++step) {
    const int member = wrapped(board_.own() + step, size);
    await(member, 0, receive[member], pace.after(kExchangeLag).lag);
  }
}

// A piece is posted before the piece that replaces it is read, so `send` may be `receive`. Blocks of
// varying size are often empty, and then cost nothing.
void BoardPlanner::alltoall(const Blocks& send, const Blocks& receive) {
  const int size = board_.size();
  const int rank = board_.own();
  const Buffer own = send[rank];
  const Pace own_pace = pace_of(own.size, size - 1, kExchangeLag);
  const bool packs = receive.equal() && own.size < kCacheLine && packs_blocks(own.size);
  pass_.clear(packs ? 1 : size - 1);
  const std::size_t all = size * own.size;
  if (packs) signal(send.range(0, size), {all, all}, 0, board_.everyone(), 1);
  int lag = 0;
  for (int step = 1; step < size && !packs; ++step) {
    const int member = wrapped(rank + step, size);
    const Buffer block = send[member];
    if (block.size == 0 && !receive.equal()) continue;
    const Pace pace = pace_of(block.size, size - 1, kExchangeLag);
    signal(block, pace, step - 1, board_.only(member), 1);
    lag = std::max(lag, pace.after(kExchangeLag).lag);
  }
  copy(own, receive[rank], own_pace.piece);
  for (int step = 1; step < size; ++step) {
    const int member = wrapped(rank - step + size, size);
    const Buffer room = receive[member];
    if (room.size == 0 && !receive.equal()) continue;
    Move& move = await(member, packs ? 0 : step - 1, room, lag);
    move.at_most = !packs;
    if (packs) move.pace.total = size * room.size;
    if (packs) move.window = {rank * room.size, (rank + 1) * room.size};
  }
}

}  // namespace railmpi::collective
