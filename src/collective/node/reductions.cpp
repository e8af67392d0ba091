// Barriers and reductions climb the tree. A short reduction is folded by each node's leader. In a
// long one every member of a node folds a slice, so all share the arithmetic. Either way only one
// copy of a node's result leaves the node, and the operands meet in the same order.
#include "collective/node/planner.hpp"

namespace railmpi::collective {
namespace {

// A shorter slice would cost more in flags than it saves.
constexpr std::size_t kLeastSlice = 512;

}  // namespace

bool BoardPlanner::shares_arithmetic(std::size_t size) const {
  const std::size_t from =
      board_.crowded() ? tunables_.board_crowded_slices_from : tunables_.board_slices_from;
  return size > kLeastSlice && size * (board_.by_rank().width() - 1) >= from;
}

[[gnu::always_inline]] inline BoardPlanner::Ascent BoardPlanner::begin_ascent(const Tree& tree,
                                                                              const Buffer& in,
                                                                              bool is_sliced) {
  const int height = tree.top().height;
  const std::size_t unit = reduction_.unit();
  const std::size_t grain = in.size <= Board::kApart ? 0 : (kLeastSlice + unit - 1) / unit * unit;
  pass_.clear(height + 1);
  pass_.fold_along(tree, reduction_, is_sliced ? grain : 0);
  // The slices of all the nodes above a member come to less than two pieces.
  const int streams = is_sliced ? std::min(height + 1, 3) : height + 1;
  return {tree, in, pace_of(in.size, streams, height + 1, grain), is_sliced};
}

[[gnu::always_inline]] inline Move& BoardPlanner::combine(const Ascent& ascent,
                                                          const Tree::Node& node) {
  Move& move = pass_.add(Move::Kind::kCombine, ascent.pace.after(node.height));
  move.node = &node;
  move.from = ascent.in;
  move.window = {0, ascent.in.size};
  if (ascent.is_sliced) move.slice = {ascent.tree.position() - node.first, node.count};
  return move;
}

// Posts what this rank holds of each node below the top.
[[gnu::always_inline]] inline void BoardPlanner::ascend(const Ascent& ascent, Members top_readers,
                                                        Range own_window) {
  const Tree& tree = ascent.tree;
  const auto path = tree.path();
  for (std::size_t level = 0; level + 1 < path.size(); ++level) {
    const Tree::Node& node = *path[level];
    const Tree::Node& parent = *path[level + 1];
    if (!ascent.is_sliced && node.leader != board_.own()) return;
    const Members readers = ascent.is_sliced         ? tree.members(parent)
                            : &parent == &tree.top() ? top_readers
                                                     : board_.only(parent.leader);
    const bool is_for_self = readers.size() == 1 && readers[0] == board_.own();
    if (level != 0) {
      pass_.post(combine(ascent, node), node.height, readers, ascent.is_sliced ? 0 : !is_for_self);
    } else if (!is_for_self) {
      Move& move = signal(ascent.in, ascent.pace, 0, readers, 1);
      move.window = own_window;
      if (ascent.is_sliced) move.slice = {tree.position() - parent.first, parent.count};
    }
  }
}

// Each of `readers` collects its `window` of the result.
void BoardPlanner::reduce_in_slices(const Buffer& in, const Buffer& out, Range window,
                                    Members readers) {
  const Ascent ascent = begin_ascent(board_.by_rank(), in, true);
  const Tree::Node& top = ascent.tree.top();
  ascend(ascent, {});
  Move& fold = combine(ascent, top);
  const bool wants_all = window.size() == in.size;
  if (wants_all) fold.to = out;
  pass_.post(fold, top.height, readers, wants_all ? 1 : 0);
  if (window.size() == 0) return;
  Move& collect = pass_.add(Move::Kind::kCollect, ascent.pace.after(top.height + 1));
  collect.node = &top;
  collect.to = out;
  collect.window = window;
  collect.has_own_slice = wants_all;
}

void BoardPlanner::reduce_whole(const Tree& tree, const Buffer& in, const Buffer& out, int root) {
  const Ascent ascent = begin_ascent(tree, in, false);
  ascend(ascent, board_.only(root));
  if (root == board_.own()) combine(ascent, tree.top()).to = out;
}

void BoardPlanner::allreduce_whole(const Tree& tree, const Buffer& in, const Buffer& out) {
  const Ascent ascent = begin_ascent(tree, in, false);
  const int height = tree.top().height;
  ascend(ascent, finishers(tree));
  const Tree::Node& followers = following(tree);
  if (followers.leader != board_.own()) {
    await(followers.leader, height, out, ascent.pace.after(height + 1).lag);
    return;
  }
  Move& fold = combine(ascent, tree.top());
  fold.to = out;
  if (followers.count != 1) pass_.post(fold, height, tree.members(followers), followers.count - 1);
}

void BoardPlanner::barrier() { allreduce_whole(board_.by_place(), {}, {}); }

void BoardPlanner::report_to(int root) { reduce_whole(board_.by_place(), {}, {}, root); }

// Of two ranks, one copies while the other folds, which is already an even share.
void BoardPlanner::reduce(const Buffer& in, const Buffer& out, int root) {
  if (board_.size() == 2 || !shares_arithmetic(in.size))
    return reduce_whole(board_.by_rank(), in, out, root);
  reduce_in_slices(in, out, {0, root == board_.own() ? in.size : 0}, board_.only(root));
}

void BoardPlanner::allreduce(const Buffer& in, const Buffer& out) {
  if (!shares_arithmetic(in.size)) return allreduce_whole(board_.by_rank(), in, out);
  reduce_in_slices(in, out, {0, in.size}, board_.everyone());
}

void BoardPlanner::reduce_scatter(const Buffer& in, const Buffer& out, std::size_t offset) {
  const Tree& tree = board_.by_rank();
  const Range window{offset, offset + out.size};
  // With one level the ranks can fold their own shares, at once if those lie in one piece.
  const bool is_one_piece = in.size <= board_.capacity() / 8;
  if (tree.top().height == 1 && (is_one_piece || board_.size() == 2)) {
    Ascent ascent = begin_ascent(tree, in, false);
    if (is_one_piece) ascent.pace.piece = std::max(ascent.pace.piece, in.size);
    ascend(ascent, board_.everyone(), window);
    Move& fold = combine(ascent, tree.top());
    fold.to = out;
    fold.window = window;
  } else if (shares_arithmetic(in.size)) {
    reduce_in_slices(in, out, window, board_.everyone());
  } else {
    // The finishers post the whole result, and read their own shares back like the others.
    const Ascent ascent = begin_ascent(tree, in, false);
    const int height = tree.top().height;
    const Tree::Node& followers = following(tree);
    ascend(ascent, finishers(tree));
    if (followers.leader == board_.own())
      pass_.post(combine(ascent, tree.top()), height, tree.members(followers), 1);
    Move& share = await(followers.leader, height, out, ascent.pace.after(height + 1).lag);
    share.pace.total = in.size;
    share.window = window;
  }
}

}  // namespace railmpi::collective
