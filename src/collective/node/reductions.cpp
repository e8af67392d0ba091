// Barriers and reductions climb the tree. A short reduction is folded by each node's leader. In a
// long one every member of a node folds a slice, so all share the arithmetic. Either way only one
// copy of a node's result leaves the node, and the operands meet in the same order.
#include "collective/node/planner.hpp"

namespace railmpi::collective {
namespace {

// A shorter slice would cost more in flags than it saves.
constexpr std::size_t kLeastSlice = 512;

}  // namespace

// Two ranks would move as much in slices, and meet twice.
bool BoardPlanner::shares_arithmetic(std::size_t size) const {
  const std::size_t from =
      board_.crowded() ? tunables_.board_crowded_slices_from : tunables_.board_slices_from;
  const Tree& tree = board_.by_rank();
  return board_.size() > 2 && size > kLeastSlice &&
         size * (tree.width() - 1) * tree.top().height >= from;
}

[[gnu::always_inline]] inline BoardPlanner::Ascent BoardPlanner::begin_ascent(
    const Tree& tree, const Buffer& in, Flow flow, bool is_sliced, int spared) {
  const int height = tree.top().height;
  const std::size_t unit = reduction_.unit();
  const std::size_t grain = in.size <= Board::kApart ? 0 : (kLeastSlice + unit - 1) / unit * unit;
  pass_.clear(height + 1);
  pass_.fold_along(tree, reduction_, is_sliced ? grain : 0, spared);
  const bool is_one_step = height == 1 && !is_sliced;
  const int lag = is_one_step ? 0 : height + 1;
  const Pace pace = pace_of(in.size, flow, std::max(lag, 1), lag, grain);
  return {tree, in, pace, is_sliced, is_one_step};
}

[[gnu::always_inline]] inline Move& BoardPlanner::combine(const Ascent& ascent,
                                                          const Tree::Node& node) {
  Move& move = pass_.add(Move::Kind::kCombine, ascent.after(node.height));
  move.node = &node;
  move.from = ascent.in;
  move.window = {0, ascent.in.size};
  if (ascent.is_sliced) move.slice = pass_.slice_in(node, board_.own());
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
      if (ascent.is_sliced && pass_.slice_in(node, board_.own()).index < 0) continue;
      pass_.post(combine(ascent, node), node.height, readers, ascent.is_sliced ? 0 : !is_for_self);
    } else if (!is_for_self) {
      Move& move = signal(ascent.in, ascent.pace, 0, readers, 1);
      move.window = own_window;
      if (!ascent.is_sliced) continue;
      if (const Slice own = pass_.slice_in(parent, board_.own()); own.index >= 0) move.slice = own;
      // The other may have no slice to read it for.
      move.gives = false;
    }
  }
}

// Each rank collects its `window` of the result. A `root` has all of it to read, and so folds none.
void BoardPlanner::reduce_in_slices(const Buffer& in, const Buffer& out, Range window, int root) {
  const Ascent ascent = begin_ascent(board_.by_rank(), in, root < 0 ? Flow::kExchange : Flow::kOneWay, true, root);
  const Tree::Node& top = ascent.tree.top();
  ascend(ascent, {});
  const bool wants_all = window.size() == in.size;
  if (root != board_.own()) {
    Move& fold = combine(ascent, top);
    if (wants_all) fold.to = out;
    pass_.post(fold, top.height, root < 0 ? board_.everyone() : board_.only(root), wants_all ? 1 : 0);
  }
  if (window.size() == 0) return;
  Move& collect = pass_.add(Move::Kind::kCollect, ascent.after(top.height + 1));
  collect.node = &top;
  collect.to = out;
  collect.window = window;
  collect.has_own_slice = wants_all;
}

void BoardPlanner::reduce_whole(const Tree& tree, const Buffer& in, const Buffer& out, int root) {
  const Ascent ascent = begin_ascent(tree, in, Flow::kOneWay);
  ascend(ascent, board_.only(root));
  if (root == board_.own()) combine(ascent, tree.top()).to = out;
}

void BoardPlanner::allreduce_whole(const Tree& tree, const Buffer& in, const Buffer& out) {
  const Ascent ascent = begin_ascent(tree, in, Flow::kExchange);
  const int height = tree.top().height;
  ascend(ascent, finishers(tree));
  const Tree::Node& followers = following(tree);
  if (followers.leader != board_.own()) {
    await(followers.leader, height, out, ascent.after(height + 1).lag);
    return;
  }
  Move& fold = combine(ascent, tree.top());
  fold.to = out;
  if (followers.count != 1) pass_.post(fold, height, tree.members(followers), followers.count - 1);
}

void BoardPlanner::barrier() { allreduce_whole(board_.by_place(), {}, {}); }

void BoardPlanner::report_to(int root) { reduce_whole(board_.by_place(), {}, {}, root); }

void BoardPlanner::reduce(const Buffer& in, const Buffer& out, int root) {
  if (!shares_arithmetic(in.size)) return reduce_whole(board_.by_rank(), in, out, root);
  reduce_in_slices(in, out, {0, root == board_.own() ? in.size : 0}, root);
}

void BoardPlanner::allreduce(const Buffer& in, const Buffer& out) {
  if (!shares_arithmetic(in.size)) return allreduce_whole(board_.by_rank(), in, out);
  reduce_in_slices(in, out, {0, in.size});
}

void BoardPlanner::reduce_scatter(const Buffer& in, const Buffer& out, const Blocks& shares) {
  const Tree& tree = board_.by_rank();
  const auto shares_of = [&](int first, int count) {
    const Buffer last = shares[first + count - 1];
    return Range{static_cast<std::size_t>(shares[first].base - in.base),
                 static_cast<std::size_t>(last.base - in.base) + last.size};
  };
  const Range window = shares_of(board_.own(), 1);
  // With one level the ranks can fold their own shares, at once if those lie in one piece.
  const bool is_direct = tree.top().height == 1 && (in.size <= board_.cell_size() || board_.size() == 2);
  if (!is_direct && shares_arithmetic(in.size)) return reduce_in_slices(in, out, window);

  const Ascent ascent = begin_ascent(tree, in, Flow::kExchange);
  const int height = tree.top().height;
  const Tree::Node& followers = following(tree);
  ascend(ascent, finishers(tree), height == 1 ? window : Range());
  // A finisher folds only the shares of those that follow it.
  const Range folded = shares_of(followers.first, followers.count);
  if (followers.leader == board_.own()) {
    Move& fold = combine(ascent, tree.top());
    fold.window = folded;
    if (followers.count == 1) {
      fold.to = out;
      return;
    }
    pass_.post(fold, height, tree.members(followers), 0);
  }
  await_part(followers.leader, height, out, window.start, in.size, ascent.after(height + 1).lag);
}

}  // namespace railmpi::collective
