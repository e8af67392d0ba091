// Reduce and allreduce. The order of operations depends only on the size and on where the ranks
// are, and ranks that compute the same part do so from the same operands, so results are
// reproducible and agree to the bit.
#include <array>

#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/hypercube.hpp"
#include "collective/multicast/multicast.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// The reduction so far of a range of ranks. It starts as the input, which is only read, and moves
// to `out` with the first partner.
class Partial {
 public:
  Partial(Schedule& schedule, const Buffer& in, const Buffer& out)
      : schedule_(schedule), value_(in), out_(out) {}

  const Buffer& value() const { return value_; }

  // Receives some of a neighbouring range's reduction, and combines it with the same part of ours.
  void absorb(int partner, std::size_t offset, std::size_t size, bool is_being_sent = false) {
    const Buffer ours = slice(value_, offset, size);
    const Buffer result = slice(out_, offset, size);
    const bool in_place = value_.base == out_.base;
    const Buffer theirs = in_place ? spare(size) : result;
    const bool is_left = partner < schedule_.rank();
    schedule_.receive_and_combine(partner, theirs, is_left ? theirs : ours, is_left ? ours : theirs,
                                  result, in_place && is_being_sent);
    value_ = out_;
  }
  void absorb(int partner) { absorb(partner, 0, value_.size); }
  // Leaves both with the same.
  void swap_and_absorb(int partner) {
    schedule_.send(partner, value_);
    absorb(partner, 0, value_.size, /*is_being_sent=*/true);
  }

 private:
  // The parts never grow.
  Buffer spare(std::size_t size) {
    if (!spare_) spare_ = schedule_.scratch(size);
    return slice(*spare_, 0, size);
  }

  Schedule& schedule_;
  Buffer value_;
  Buffer out_;
  std::optional<Buffer> spare_;
};

// One rank's view of the Hypercube. One of each pair takes the corner for both, and the root always
// takes one.
class Corner : public Hypercube {
 public:
  Corner(const Schedule& schedule, int root)
      : Hypercube(schedule.size()), rank_(schedule.rank()), root_(root) {}

  int corner() const { return corner_of(rank_); }
  int rank_at(int corner) const {
    return corner_of(root_) == corner ? root_ : first_rank_at(corner);
  }
  int neighbour(int bit) const { return rank_at(corner() ^ bit); }

  bool paired() const { return is_paired(rank_); }
  int twin() const { return rank_ ^ 1; }
  bool sits_out() const { return rank_at(corner()) != rank_; }

 private:
  int rank_;
  int root_;
};

// A round of recursive halving: the parts of the result that stay here and go to the neighbour.
struct Halving {
  Buffer kept;
  Buffer given;
};

// The first half of Rabenseifner's algorithm: leaves each corner with one finished part of `out`.
// Then calls undo(bit, halving) for each round, the last first.
template <typename Undo>
void halve(Schedule& schedule, const Corner& cube, Partial& partial, const Buffer& out,
           std::size_t unit, Undo&& undo) {
  std::array<Halving, 31> rounds;
  int round = 0;
  std::size_t start = 0;
  std::size_t size = out.size;
  for (int bit = 1; bit < cube.corners(); bit *= 2) {
    const std::size_t lower = size / unit / 2 * unit;
    const bool keeps_lower = (cube.corner() & bit) == 0;
    const std::size_t given_start = keeps_lower ? start + lower : start;
    const std::size_t given_size = keeps_lower ? size - lower : lower;
    if (!keeps_lower) start += lower;
    size -= given_size;
    schedule.send(cube.neighbour(bit), slice(partial.value(), given_start, given_size));
    partial.absorb(cube.neighbour(bit), start, size);
    rounds[round++] = {slice(out, start, size), slice(out, given_start, given_size)};
  }
  while (round-- != 0) undo(1 << round, rounds[round]);
}

Buffer reduce_rabenseifner(Schedule& schedule, const Buffer& in, const Buffer& out,
                           std::size_t unit, int root) {
  const Corner cube(schedule, root);
  if (cube.sits_out()) {
    schedule.send(cube.twin(), in);
    return {};
  }
  const Buffer work = schedule.rank() == root ? out : schedule.scratch(in.size);
  Partial partial(schedule, in, work);
  if (cube.paired()) partial.absorb(cube.twin());

  // The parts are gathered towards the root: a corner hands on what it has at the highest bit in
  // which it differs.
  const int difference = cube.corner() ^ cube.corner_of(root);
  halve(schedule, cube, partial, work, unit, [&](int bit, const Halving& round) {
    if (difference < bit) {
      schedule.receive(cube.neighbour(bit), round.given);
    } else if (difference < 2 * bit) {
      schedule.wait();
      schedule.send(cube.neighbour(bit), round.kept);
    }
  });
  schedule.wait();
  return partial.value();
}

// Aligned ranges of corners merge in pairs. A range is led by the root if it has it, and otherwise
// by its first corner, so the order of operands is the same for every root.
Buffer reduce_binomial(Schedule& schedule, const Buffer& in, const Buffer& out, int root) {
  const Corner cube(schedule, root);
  if (cube.sits_out()) {
    schedule.send(cube.twin(), in);
    return {};
  }
  const auto leader = [&](int corner, int width) {
    return (corner ^ cube.corner_of(root)) < width ? root : cube.rank_at(corner & -width);
  };
  std::optional<Partial> partial;
  const auto absorb = [&](int partner) {
    if (!partial)
      partial.emplace(schedule, in, schedule.rank() == root ? out : schedule.scratch(in.size));
    partial->absorb(partner);
  };
  if (cube.paired()) absorb(cube.twin());
  for (int width = 1; width < cube.corners(); width *= 2) {
    const int partner = leader(cube.corner() ^ width, width);
    if (leader(cube.corner(), 2 * width) != schedule.rank()) {
      schedule.send(partner, partial ? partial->value() : in);
      return {};
    }
    absorb(partner);
  }
  return partial ? partial->value() : in;
}

Buffer reduce_flat(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit,
                   int root) {
  if (choose(schedule.tunables(), Collective::kReduce, in.size, schedule.size()) ==
      Algorithm::kBinomial) {
    return reduce_binomial(schedule, in, out, root);
  }
  return reduce_rabenseifner(schedule, in, out, unit, root);
}

// Receives the values of the other corners that differ from ours only in the digit of `step`, and
// combines them all in the order of recursive doubling. So the choice between them changes no bit.
void absorb_many(Schedule& schedule, const Corner& cube, int step, int radix, const Buffer& ours,
                 const Buffer& out) {
  const int count = std::min(radix, cube.corners() / step);
  const int place = cube.corner() / step % radix;
  std::array<Buffer, kFanIn> values;
  for (int i = 0; i < count; ++i) {
    values[i] = i == place ? ours : schedule.scratch(ours.size);
    if (i != place) schedule.receive(cube.neighbour((i ^ place) * step), values[i]);
  }
  schedule.wait();
  for (int width = 1; width < count; width *= 2) {
    for (int i = 0; i < count; i += 2 * width) {
      const Buffer result = 2 * width == count ? out : values[i == place ? i + width : i];
      schedule.combine(values[i], values[i + width], result);
      values[i] = result;
    }
  }
}

// To rank 0.
void reduce_in_few_hops(Schedule& schedule, const Buffer& in, const Buffer& out) {
  const Corner cube(schedule, 0);
  if (cube.sits_out()) return schedule.send(cube.twin(), in);
  Partial partial(schedule, in, out);
  if (cube.paired()) partial.absorb(cube.twin());
  Buffer value = partial.value();
  for (int step = 1; step < cube.corners(); step *= kFanIn) {
    if (const int place = cube.corner() / step % kFanIn; place != 0) {
      return schedule.send(cube.neighbour(place * step), value);
    }
    absorb_many(schedule, cube, step, kFanIn, std::exchange(value, out), out);
  }
}

void multiply(Schedule& schedule, const Corner& cube, int radix, Buffer value, const Buffer& out) {
  for (int step = 1; step < cube.corners(); step *= radix) {
    for (int other = step; other < std::min(cube.corners(), radix * step); other += step) {
      schedule.send(cube.neighbour(other), value);
    }
    absorb_many(schedule, cube, step, radix, std::exchange(value, out), out);
  }
}

// Each share goes round the ring once to be reduced, and once more to be spread. Every link carries
// the same load for any number of ranks, but each share's operands start at another rank.
void allreduce_ring(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  const auto share_of = [&](const Buffer& whole, int distance) {
    const auto start_of = [&](std::size_t share) {
      return whole.size / unit * share / size * unit;
    };
    const int share = around(rank, -distance, size);
    return slice(whole, start_of(share), start_of(share + 1) - start_of(share));
  };
  const int next = around(rank, 1, size);
  const int previous = around(rank, -1, size);
  const Buffer spare = schedule.scratch(in.size / size + unit);
  for (int step = 0; step < size - 1; ++step) {
    const Buffer result = share_of(out, step + 1);
    const Buffer theirs = slice(spare, 0, result.size);
    schedule.send(next, share_of(step == 0 ? in : out, step));
    schedule.receive_and_combine(previous, theirs, theirs, share_of(in, step + 1), result, false);
  }
  for (int step = 0; step < size - 1; ++step)
    schedule.exchange(next, share_of(out, step - 1), previous, share_of(out, step));
}

Buffer allreduce_flat(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit,
                      bool may_reorder) {
  const Algorithm algorithm =
      choose(schedule.tunables(), Collective::kAllreduce, in.size, schedule.size());
  if (algorithm == Algorithm::kRing && may_reorder && schedule.size() > 1) {
    allreduce_ring(schedule, in, out, unit);
    return out;
  }
  const Corner cube(schedule, 0);
  if (cube.sits_out()) {
    schedule.send(cube.twin(), in);
    // `out` may be `in`, so the receive must wait for the send.
    schedule.wait();
    schedule.receive(cube.twin(), out);
    schedule.wait();
    return out;
  }
  Partial partial(schedule, in, out);
  if (cube.paired()) partial.absorb(cube.twin());
  const int radix = std::min(radix_for(schedule.tunables(), in.size), cube.corners());
  if (algorithm != Algorithm::kRecursiveMultiplying) {
    halve(schedule, cube, partial, out, unit, [&](int bit, const Halving& round) {
      schedule.exchange(cube.neighbour(bit), round.kept, cube.neighbour(bit), round.given);
    });
  } else if (radix > 2) {
    multiply(schedule, cube, radix, partial.value(), out);
  } else {
    for (int bit = 1; bit < cube.corners(); bit *= 2) partial.swap_and_absorb(cube.neighbour(bit));
  }
  if (cube.paired()) schedule.send(cube.twin(), out);
  return cube.corners() == 1 ? in : out;
}

// Among one rank of each host.
Buffer allreduce_between_hosts(Schedule& schedule, const Buffer& in, const Buffer& out,
                               std::size_t unit) {
  Multicast* multicast = schedule.multicast_for(MulticastUse::kRelease, in.size);
  if (multicast == nullptr || !multicast->count_use())
    return allreduce_flat(schedule, in, out, unit, schedule.commutative());
  reduce_in_few_hops(schedule, in, out);
  schedule.multicast(out, 0);
  return out;
}

// Null if the reduction is to be flat.
const Hierarchy* hierarchy_for(const Schedule& schedule) {
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  return hierarchy != nullptr && (hierarchy->in_order() || schedule.commutative()) ? hierarchy
                                                                                   : nullptr;
}

// These two are for a group of several ranks, which are all of this host's.
[[gnu::always_inline]] inline void reduce_on_node(Schedule& schedule, const Buffer& in,
                                                  const Buffer& out, std::size_t unit, int root) {
  const auto by_messages = [&] { reduce_flat(schedule, in, out, unit, root); };
  if (unit > kLargestBoardUnit) return by_messages();
  on_node(schedule, RAILMPI_ON_BOARD(reduce), by_messages, in, out, root);
}

[[gnu::always_inline]] inline void allreduce_on_node(Schedule& schedule, const Buffer& in,
                                                     const Buffer& out, std::size_t unit) {
  const auto by_messages = [&] { allreduce_by_messages(schedule, in, out, unit); };
  if (unit > kLargestBoardUnit) return by_messages();
  on_node(schedule, RAILMPI_ON_BOARD(allreduce), by_messages, in, out);
}

// To the host's leader. Afterwards `in` is free again.
Buffer reduce_on_host(Schedule& schedule, const Subgroup& host, const Buffer& in, const Buffer& out,
                      std::size_t unit) {
  if (host.size() == 1) return in;
  schedule.among(host, [&] { reduce_on_node(schedule, in, out, unit, host.root); });
  schedule.wait();
  return out;
}

void reduce_between_groups(Schedule& schedule, const Operands& operands, Count count, int root) {
  const Role role = role_in(schedule.team(), root);
  if (role.root) {
    schedule.receive(0, operands.reduction.type().buffer(operands.receive, count), Side::kRemote);
  } else if (role.member) {
    const Buffer in = packed_operand(schedule, operands, count);
    const Buffer out = schedule.scratch(schedule.rank() == 0 ? in.size : 0);
    const Buffer result = reduce_locally(schedule, in, out, operands.reduction.unit(), 0);
    if (schedule.rank() == 0) schedule.send(root, result, Side::kRemote);
  }
}

}  // namespace

Buffer reduce_locally(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit,
                      int root) {
  const Hierarchy* hierarchy = hierarchy_for(schedule);
  if (hierarchy == nullptr) return reduce_flat(schedule, in, out, unit, root);
  const Subgroup host = hierarchy->host(root);
  const bool leads = host.own == host.root;
  const Buffer room = leads && schedule.rank() != root ? schedule.scratch(in.size) : out;
  Buffer partial = reduce_on_host(schedule, host, in, room, unit);
  if (!leads) return {};
  const Subgroup leaders = hierarchy->leaders(root);
  schedule.among(leaders,
                 [&] { partial = reduce_flat(schedule, partial, out, unit, leaders.root); });
  schedule.wait();
  return partial;
}

Buffer allreduce_by_messages(Schedule& schedule, const Buffer& in, const Buffer& out,
                             std::size_t unit) {
  return allreduce_flat(schedule, in, out, unit, false);
}

Buffer allreduce_locally(Schedule& schedule, const Buffer& in, const Buffer& out,
                         std::size_t unit) {
  if (schedule.team().hierarchy == nullptr) return allreduce_between_hosts(schedule, in, out, unit);
  const Hierarchy* hierarchy = hierarchy_for(schedule);
  if (hierarchy == nullptr) return allreduce_by_messages(schedule, in, out, unit);
  const Subgroup host = hierarchy->host(0);
  const Buffer partial = reduce_on_host(schedule, host, in, out, unit);
  if (host.own == host.root) {
    schedule.among(hierarchy->leaders(0),
                   [&] { allreduce_between_hosts(schedule, partial, out, unit); });
  }
  broadcast_on_host(schedule, host, out);
  return out;
}

Buffer swap_reductions(Schedule& schedule, const Buffer& in, std::size_t unit) {
  const std::size_t size = schedule.rank() == 0 ? in.size : 0;
  const Buffer ours = reduce_locally(schedule, in, schedule.scratch(size), unit, 0);
  const Buffer theirs = schedule.scratch(size);
  if (schedule.rank() == 0) schedule.exchange(0, ours, 0, theirs, Side::kRemote);
  return theirs;
}

void reduce(Schedule& schedule, const Operands& operands, Count count, int root) {
  if (schedule.team().inter()) return reduce_between_groups(schedule, operands, count, root);
  const bool at_root = role_in(schedule.team(), root).root;
  if (!at_root) not_in_place(operands.send, kAwayFromRoot);
  const Buffer in = packed_operand(schedule, operands, count);
  const Buffer receive = operands.reduction.type().buffer(operands.receive, at_root ? count : 0);
  const std::size_t unit = operands.reduction.unit();
  Buffer result = packed_room(schedule, receive);
  if (is_node_team(schedule.team())) {
    reduce_on_node(schedule, in, result, unit, root);
  } else {
    result = reduce_locally(schedule, in, result, unit, root);
  }
  if (at_root) schedule.copy(result, receive);
}

void allreduce(Schedule& schedule, const Operands& operands, Count count) {
  const Buffer in = packed_operand(schedule, operands, count);
  const Buffer receive = operands.reduction.type().buffer(operands.receive, count);
  const std::size_t unit = operands.reduction.unit();
  if (is_node_team(schedule.team())) {
    const Buffer out = packed_room(schedule, receive);
    allreduce_on_node(schedule, in, out, unit);
    schedule.copy(out, receive);
  } else if (schedule.team().inter()) {
    schedule.copy(swap_reductions(schedule, in, unit), receive);
    broadcast_locally(schedule, receive, 0);
  } else {
    schedule.copy(allreduce_locally(schedule, in, packed_room(schedule, receive), unit), receive);
  }
}

}  // namespace railmpi::collective
