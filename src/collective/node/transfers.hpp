// The collectives that only move data. A block is posted once, and each rank that wants it reads it
// from there. On a host of many ranks, blocks so short that their flags would outweigh them are
// packed together first.
#pragma once

#include "collective/node/planner.hpp"

namespace railmpi::collective {

// One cache would otherwise serve every other, so long data are passed on by the leaders.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::broadcast(const Buffer& data, int root) {
  const Tree& tree = board_.by_place();
  const int hops =
      tree.top().height > 1 && data.size >= tunables_.board_relay_from ? tree.top().height - 1 : 0;
  const Pace pace = pace_of(data.size, hops != 0 ? Flow::kRelayed : Flow::kOneWay, 1, hops);
  // Only a Pass can first look whether the root's data are as long, and so are passed on.
  if (!Moves::kHasSlices && hops != 0 && root != board_.own()) return false;
  if (!moves_.begin(1, pace)) return false;
  if (root == board_.own()) {
    moves_.add(signal(data, pace, 0, board_.everyone(),
                      hops != 0 ? tree.top().children : board_.size() - 1));
    return true;
  }
  const auto path = tree.path();
  std::size_t led = 0;
  while (hops != 0 && led + 2 < path.size() && path[led + 1]->leader == board_.own()) ++led;
  moves_.add(await(hops == 0 || led + 2 == path.size() ? root : path[led + 1]->leader, 0, data));
  if (led != 0)
    moves_.add(kept(signal(data, pace, 0, tree.members(*path[led]), path[led]->children - 1)));
  return true;
}

template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::packs_blocks(std::size_t block) const {
  return board_.by_rank().top().height > 1 && block <= tunables_.board_packing_limit &&
         block * board_.size() <= board_.long_piece();
}

// Each leader gathers its node's blocks, and those below the top post them.
template <typename Moves>
void BoardPlanner<Moves>::gather_below_top(Buffer own, Members top_readers, bool by_domains) {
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
      moves_.add(await(child.leader, 0, {blocks.base + start, child.count * own.size}));
    }
  }
  const Members readers = is_highest(led) ? top_readers : board_.only(path[led + 1]->leader);
  moves_.add(kept(signal(blocks, {size, size}, 0, readers, 1)));
}

template <typename Moves>
bool BoardPlanner<Moves>::gather_packed(Buffer own, const Blocks& receive, int root) {
  moves_.begin(1, {});
  gather_below_top(own, board_.only(root), true);
  if (root != board_.own()) return true;
  for (const Tree::Node* node : board_.by_rank().domains())
    moves_.add(await(node->leader, 0, receive.range(node->first, node->count)));
  return true;
}

// The root copies its own block first, while the others post theirs.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::gather(const std::optional<Buffer>& send,
                                                               const Blocks& receive, int root,
                                                               bool equal) {
  const Buffer own = send ? *send : receive[root];
  if (equal && packs_blocks(own.size)) return gather_packed(own, receive, root);
  const bool is_root = root == board_.own();
  const Pace pace =
      pace_of(is_root ? longest_of(receive, receive[root].size) : own.size, Flow::kOneWay);
  if (!moves_.begin(1, pace)) return false;
  if (!is_root) {
    moves_.add(signal(own, pace, 0, board_.only(root), 1));
    return true;
  }
  copy(own, receive[root], own.size);
  for (int step = 1; step < board_.size(); ++step)
    moves_.add(at_most(await(after(root, step), 0, receive[after(root, step)])));
  return true;
}

// The root copies its own block last, so that the others are not kept waiting.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::scatter(
    const Blocks& send, const std::optional<Buffer>& receive, int root, bool equal) {
  const int size = board_.size();
  const int rank = board_.own();
  const Buffer own = rank == root ? send[root] : *receive;
  const bool packs = equal && packs_blocks(own.size);
  const auto pace_for = [&](std::size_t block) { return pace_of(block, Flow::kOneWay, size - 1); };
  const Pace longest = packs ? Pace{size * own.size, size * own.size}
                             : pace_for(rank == root ? longest_of(send, own.size) : own.size);
  if (!moves_.begin(packs ? 1 : size - 1, longest)) return false;
  if (rank != root) {
    moves_.add(packs ? await_part(root, 0, own, rank * own.size, longest.total)
                     : at_most(await(root, after(rank, size - root) - 1, own)));
    return true;
  }
  for (int step = 1; step < (packs ? 2 : size); ++step) {
    const Buffer data = packs ? send.range(0, size) : send[after(root, step)];
    moves_.add(signal(data, packs || send.equal() ? longest : pace_for(data.size), step - 1,
                      packs ? board_.everyone() : board_.only(after(root, step)), 1));
  }
  if (receive) copy(own, *receive, own.size, static_cast<int>(longest.last()));
  return true;
}

template <typename Moves>
bool BoardPlanner<Moves>::allgather_packed(Buffer own, const Blocks& receive) {
  const Tree& tree = board_.by_rank();
  const Tree::Node& followers = tree.followers();
  const Buffer all = receive.range(0, board_.size());
  moves_.begin(2, {});
  gather_below_top(own, tree.finishers(), false);
  if (followers.leader != board_.own()) {
    moves_.add(await(followers.leader, 1, all));
    return true;
  }
  for (const Tree::Node& node : tree.children(tree.top()))
    moves_.add(await(node.leader, 0, receive.range(node.first, node.count)));
  moves_.add(signal(all, {all.size, all.size}, 1, tree.members(followers), followers.count - 1));
  return true;
}

template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::allgather(const Buffer& own,
                                                                  const Blocks& receive) {
  if (receive.equal() && packs_blocks(own.size)) return allgather_packed(own, receive);
  const int rank = board_.own();
  const Pace pace = pace_of(own.size, Flow::kExchange);
  if (!moves_.begin(
          1, receive.equal() ? pace : pace_of(longest_of(receive, own.size), Flow::kExchange)))
    return false;
  moves_.add(signal(own, pace, 0, board_.everyone(), board_.size() - 1));
  copy(own, receive[rank], pace.piece);
  for (int step = 1; step < board_.size(); ++step)
    moves_.add(await(after(rank, step), 0, receive[after(rank, step)]));
  return true;
}

// Each rank's posts of all levels must fit its ring together.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::transposes(std::size_t block) const {
  const int height = board_.by_rank().top().height;
  if (height == 1 || block == 0 || block >= kCacheLine) return false;
  const std::size_t most = 2 * std::max(block * board_.size(), kLeastSlice) + Board::kApart;
  return most * (height + 1) <= board_.capacity() / 4;
}

// Each member of a node holds the blocks of all the node's ranks for a share of the receivers, by
// receiver. At the top that is everybody's blocks for one rank, or for a few if those are short.
// The top reads straight from the NUMA domains, so that a block crosses between them once.
template <typename Moves>
bool BoardPlanner<Moves>::transpose(const Blocks& send, const Blocks& receive) {
  const Tree& tree = board_.by_rank();
  const auto size = static_cast<std::size_t>(board_.size());
  const std::size_t block = send[0].size;
  const std::size_t group = std::max<std::size_t>(1, kLeastSlice / (size * block));
  const std::size_t groups = (size + group - 1) / group;
  const auto share_of = [&](const Tree::Node& node, int member) {
    const auto start_of = [&](std::size_t index) {
      return std::min(size, groups * index / node.count * group);
    };
    return Range{start_of(member - node.first), start_of(member - node.first + 1)};
  };
  // Reads the blocks that the ranks of `node` have for `receiver`.
  const auto fetch = [&](const Tree::Node& node, std::size_t receiver, const Buffer& room) {
    const int holder =
        node.first + static_cast<int>(((receiver / group + 1) * node.count - 1) / groups);
    const Range held = share_of(node, holder);
    moves_.add(await_part(holder, node.height, room, (receiver - held.start) * room.size,
                          held.size() * room.size));
  };

  moves_.begin(tree.top().height + 1, {});
  const auto path = tree.path();
  const auto is_skipped = [&](const Tree::Node* node) {
    return node->spans_domains && node != &tree.top();
  };
  for (std::size_t level = 0; level < path.size(); ++level) {
    const Tree::Node& node = *path[level];
    const Range share = share_of(node, board_.own());
    if (share.size() == 0 || is_skipped(&node)) continue;
    const std::size_t total = share.size() * node.count * block;
    const Buffer held =
        level == 0 ? send.range(0, board_.size()) : Buffer{scratch_.take(total), total};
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
    const Members readers = &node == &tree.top()
                                ? board_.everyone().subspan(share.start, share.size())
                            : path[level + 1]->spans_domains ? board_.everyone()
                                                             : tree.members(*path[level + 1]);
    moves_.add(kept(signal(held, {total, total}, node.height, readers, level == 0 ? 1 : 0)));
  }
  fetch(tree.top(), board_.own(), receive.range(0, board_.size()));
  return true;
}

// A piece is posted before the piece that replaces it is read, so `send` may be `receive`. Blocks
// of varying size are often empty, and then cost nothing.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::alltoall(const Blocks& send,
                                                                 const Blocks& receive) {
  const int size = board_.size();
  const int rank = board_.own();
  const Buffer own = send[rank];
  const bool equal = receive.equal();
  if (equal && transposes(own.size)) return transpose(send, receive);
  const auto pace_for = [&](std::size_t block) {
    return pace_of(block, Flow::kExchange, size - 1);
  };
  const Pace longest = pace_for(longest_of(receive, longest_of(send, own.size)));
  if (!moves_.begin(size - 1, longest)) return false;
  for (int step = 1; step < size; ++step) {
    const Buffer block = send[after(rank, step)];
    if (block.size == 0 && !equal) continue;
    moves_.add(signal(block, equal ? longest : pace_for(block.size), step - 1,
                      board_.only(after(rank, step)), 1));
  }
  copy(own, receive[rank], longest.piece);
  for (int step = 1; step < size; ++step) {
    const Buffer room = receive[after(rank, size - step)];
    if (room.size != 0 || equal)
      moves_.add(at_most(await(after(rank, size - step), step - 1, room)));
  }
  return true;
}

// What comes from one side was sent towards the other.
template <typename Moves>
[[gnu::always_inline]] inline bool BoardPlanner<Moves>::swap_faces(const Neighbours* neighbours,
                                                                   const Blocks& send,
                                                                   const Blocks& receive) {
  const std::span<const int> ranks = neighbours->sources;
  const auto faces = static_cast<int>(ranks.size());
  const auto pace_for = [&](std::size_t block) { return pace_of(block, Flow::kExchange, faces); };
  std::size_t most = 0;
  for (int face = 0; face < faces; ++face) {
    if (ranks[face] >= 0) most = std::max({most, send[face].size, receive[face].size});
  }
  const Pace longest = pace_for(most);
  if (!moves_.begin(faces, longest)) return false;
  for (int face = 0; face < faces; ++face) {
    if (ranks[face] < 0 || ranks[face] == board_.own()) continue;
    const Buffer block = send[face];
    moves_.add(signal(block, block.size == most ? longest : pace_for(block.size), face,
                      board_.only(ranks[face]), 1));
  }
  for (int face = 0; face < faces; ++face) {
    if (ranks[face] == board_.own()) {
      copy(send[face], receive[face ^ 1], longest.piece);
    } else if (const int source = ranks[face ^ 1]; source >= 0 && source != board_.own()) {
      moves_.add(at_most(await(source, face, receive[face ^ 1])));
    }
  }
  return true;
}

}  // namespace railmpi::collective
