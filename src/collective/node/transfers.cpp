// The collectives that only move data. A block is posted once, and each rank that wants it reads it
// from there. On a host of many ranks, blocks so short that their flags would outweigh them are
// packed together first.
#include "collective/node/planner.hpp"

namespace railmpi::collective {
namespace {

// What a rank should at least have to move for the sake of a flag, in a transposition.
constexpr std::size_t kLeastShare = 512;

int wrapped(int member, int members) { return member < members ? member : member - members; }

}  // namespace

// One way, the reader idles during the first piece and the writer during the last, and so at each
// hop. Small pieces are then better, but each costs a flag. In an exchange nobody idles, and where
// ranks take turns on a processor each piece may cost a turn.
Pace BoardPlanner::pace_of_long(std::size_t total, Flow flow, int streams, int lag,
                                std::size_t grain) const {
  const std::size_t least = tunables_.board_least_piece / (flow == Flow::kRelayed ? lag + 1 : 1);
  const std::size_t share = static_cast<std::size_t>(lag + 2) * streams;
  if (total <= least && (total + Board::kApart) * share <= board_.capacity()) return {total, total};
  std::size_t piece = board_.capacity() / share - Board::kApart;
  if (!board_.crowded()) {
    const std::size_t pipelined = std::max(least, std::min(total / 8, tunables_.board_piece));
    piece = std::min(piece, flow == Flow::kExchange ? board_.cell_size() : pipelined);
  }
  return {total, std::max(grain, piece / grain * grain)};
}

// `from` may be shorter than `to`.
void BoardPlanner::copy(const Buffer& from, const Buffer& to, std::size_t piece, int lag) {
  const bool same = from.base == to.base && from.layout == to.layout && from.size <= to.size;
  if (same || from.size == 0) return;
  Move& move = pass_.add(Move::Kind::kCopy, {std::min(from.size, to.size), piece, lag});
  move.from = from;
  move.to = to;
  move.member = board_.own();
}

// One cache would otherwise serve every other, so long data are passed on by the leaders.
void BoardPlanner::broadcast(const Buffer& data, int root) {
  pass_.clear(1);
  const Tree& tree = board_.by_place();
  const bool relays = tree.top().height > 1 && data.size >= tunables_.board_relay_from;
  const Pace pace = relays ? pace_of(data.size, Flow::kRelayed, 1, tree.top().height - 1) : pace_of(data.size, Flow::kOneWay);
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
  if (led == 0) return;
  // The one other may be the root.
  signal(data, pace, 0, tree.members(*path[led]), path[led]->children - 1).gives = false;
}

bool BoardPlanner::packs_blocks(std::size_t block) const {
  return board_.by_rank().top().height > 1 && block <= tunables_.board_packing_limit &&
         block * board_.size() <= board_.capacity() / 8;
}

// Each leader gathers its node's blocks, and those below the top post them.
void BoardPlanner::gather_below_top(const Buffer& own, Members top_readers, bool by_domains) {
  const Tree& tree = board_.by_rank();
  const auto path = tree.path();
  const auto is_highest = [&](std::size_t level) {
    return level + 2 == path.size() || (by_domains && path[level + 1]->spans_domains);
  };
  std::size_t led = 0;
  while (!is_highest(led) && path[led + 1]->leader == board_.own()) ++led;
  const std::size_t size = path[led]->count * own.size;
  const Buffer blocks = led == 0 ? own : Buffer{scratch_.take(size), size};
  copy(own, blocks, own.size);
  for (std::size_t level = 1; level <= led; ++level) {
    for (const Tree::Node& child : tree.children(*path[level]).subspan(1)) {
      const std::size_t start = (child.first - board_.own()) * own.size;
      await(child.leader, 0, {blocks.base + start, child.count * own.size});
    }
  }
  const Members readers = is_highest(led) ? top_readers : board_.only(path[led + 1]->leader);
  // A leader that is among the readers reads it back.
  signal(blocks, {size, size}, 0, readers, 1).gives = false;
}

void BoardPlanner::gather(const std::optional<Buffer>& send, const Blocks& receive, int root,
                          bool equal) {
  pass_.clear(1);
  const Buffer own = send ? *send : receive[root];
  if (equal && packs_blocks(own.size)) {
    gather_below_top(own, board_.only(root), true);
    if (root != board_.own()) return;
    for (const Tree::Node* node : board_.by_rank().domains())
      await(node->leader, 0, receive.range(node->first, node->count));
    return;
  }
  const Pace pace = pace_of(own.size, Flow::kOneWay);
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
    if (packs) return await_part(root, 0, own, rank * own.size, size * own.size);
    await(root, wrapped(rank - root + size, size) - 1, own).at_most = true;
    return;
  }
  if (packs) signal(send.range(0, size), pace_of(size * own.size, Flow::kExchange), 0, board_.everyone(), 1);
  for (int step = 1; step < size && !packs; ++step) {
    const int member = wrapped(root + step, size);
    const Buffer block = send[member];
    signal(block, pace_of(block.size, Flow::kOneWay, size - 1), step - 1, board_.only(member), 1);
  }
  if (!receive) return;
  // It comes last, so that the others are not kept waiting.
  const Pace pace = pace_of(own.size, Flow::kOneWay, size - 1);
  copy(own, *receive, own.size, own.size == 0 ? 0 : static_cast<int>((own.size - 1) / pace.piece));
}

void BoardPlanner::allgather(const Buffer& own, const Blocks& receive) {
  const int size = board_.size();
  if (receive.equal() && packs_blocks(own.size)) {
    pass_.clear(2);
    const Tree& tree = board_.by_rank();
    const Tree::Node& followers = following(tree);
    const Buffer all = receive.range(0, size);
    gather_below_top(own, finishers(tree), false);
    if (followers.leader != board_.own()) {
      await(followers.leader, 1, all);
      return;
    }
    for (const Tree::Node& node : tree.children(tree.top()))
      await(node.leader, 0, receive.range(node.first, node.count));
    signal(all, {all.size, all.size}, 1, tree.members(followers), followers.count - 1);
    return;
  }
  pass_.clear(1);
  const Pace pace = pace_of(own.size, Flow::kExchange);
  signal(own, pace, 0, board_.everyone(), size - 1);
  copy(own, receive[board_.own()], pace.piece);
  for (int step = 1; step < size; ++step) {
    const int member = wrapped(board_.own() + step, size);
    await(member, 0, receive[member]);
  }
}

// Each rank's posts of all levels must fit its ring together.
bool BoardPlanner::transposes(std::size_t block) const {
  const int height = board_.by_rank().top().height;
  const std::size_t most = 2 * std::max(block * board_.size(), kLeastShare) + Board::kApart;
  return height > 1 && block != 0 && block < kCacheLine && most * (height + 1) <= board_.capacity() / 4;
}

// Each member of a node holds the blocks of all the node's ranks for a share of the receivers, by
// receiver. At the top that is everybody's blocks for one rank, or for a few if those are short.
// The top reads straight from the NUMA domains, so that a block crosses between them once.
void BoardPlanner::transpose(const Blocks& send, const Blocks& receive) {
  const Tree& tree = board_.by_rank();
  const auto size = static_cast<std::size_t>(board_.size());
  const std::size_t block = send[0].size;
  const std::size_t group = std::max<std::size_t>(1, kLeastShare / (size * block));
  const std::size_t groups = (size + group - 1) / group;
  const auto share_of = [&](const Tree::Node& node, int member) {
    const auto start_of = [&](std::size_t index) {
      return std::min(size, groups * index / node.count * group);
    };
    return Range{start_of(member - node.first), start_of(member - node.first + 1)};
  };
  // Reads the blocks that the ranks of `node` have for `receiver`.
  const auto fetch = [&](const Tree::Node& node, std::size_t receiver, const Buffer& room) {
    const int holder = node.first + static_cast<int>(((receiver / group + 1) * node.count - 1) / groups);
    const Range held = share_of(node, holder);
    await_part(holder, node.height, room, (receiver - held.start) * room.size, held.size() * room.size);
  };

  pass_.clear(tree.top().height + 1);
  const auto path = tree.path();
  const auto is_skipped = [&](const Tree::Node* node) { return node->spans_domains && node != &tree.top(); };
  for (std::size_t level = 0; level < path.size(); ++level) {
    const Tree::Node& node = *path[level];
    const Range share = share_of(node, board_.own());
    if (share.size() == 0 || is_skipped(&node)) continue;
    const std::size_t total = share.size() * node.count * block;
    const Buffer held = level == 0 ? send.range(0, board_.size()) : Buffer{scratch_.take(total), total};
    for (std::size_t receiver = share.start; level != 0 && receiver < share.end; ++receiver) {
      std::byte* row = held.base + (receiver - share.start) * node.count * block;
      const auto fetch_from = [&](const Tree::Node& below) {
        fetch(below, receiver, {row + (below.first - node.first) * block, below.count * block});
      };
      if (&node == &tree.top()) {
        for (const Tree::Node* domain : tree.domains()) fetch_from(*domain);
      } else {
        std::ranges::for_each(tree.children(node), fetch_from);
      }
    }
    const Members readers = &node == &tree.top() ? board_.everyone().subspan(share.start, share.size())
                            : path[level + 1]->spans_domains ? board_.everyone() : tree.members(*path[level + 1]);
    signal(held, {total, total}, node.height, readers, level == 0 ? 1 : 0).gives = false;
  }
  fetch(tree.top(), board_.own(), receive.range(0, board_.size()));
}

// A piece is posted before the piece that replaces it is read, so `send` may be `receive`. Blocks of
// varying size are often empty, and then cost nothing.
void BoardPlanner::alltoall(const Blocks& send, const Blocks& receive) {
  const int size = board_.size();
  const int rank = board_.own();
  const Buffer own = send[rank];
  if (receive.equal() && transposes(own.size)) return transpose(send, receive);
  pass_.clear(size - 1);
  for (int step = 1; step < size; ++step) {
    const int member = wrapped(rank + step, size);
    const Buffer block = send[member];
    if (block.size != 0 || receive.equal())
      signal(block, pace_of(block.size, Flow::kExchange, size - 1), step - 1, board_.only(member), 1);
  }
  copy(own, receive[rank], pace_of(own.size, Flow::kExchange, size - 1).piece);
  for (int step = 1; step < size; ++step) {
    const int member = wrapped(rank - step + size, size);
    const Buffer room = receive[member];
    if (room.size != 0 || receive.equal()) await(member, step - 1, room).at_most = true;
  }
}

}  // namespace railmpi::collective
