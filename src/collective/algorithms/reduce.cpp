// Reduce and allreduce. The order of operations depends only on the size and on where the ranks
// are, and ranks that compute the same part do so from the same operands, so results are
// reproducible and agree to the bit.
#include <array>

#include "collective/algorithms/planning.hpp"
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

// Makes a hypercube of any number of ranks: the first few pair up, and one of each pair takes a
// corner for both. The root always takes one.
class Hypercube {
 public:
  Hypercube(const Schedule& schedule, int root)
      : rank_(schedule.rank()),
        root_(root),
        corners_(static_cast<int>(std::bit_floor(static_cast<unsigned>(schedule.size())))),
        pairs_(schedule.size() - corners_) {}

  int corners() const { return corners_; }
  int corner_of(int rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  int corner() const { return corner_of(rank_); }
  int neighbour(int bit) const { return rank_at(corner() ^ bit); }

  bool paired() const { return rank_ < 2 * pairs_; }
  int twin() const { return rank_ ^ 1; }
  bool sits_out() const { return rank_at(corner()) != rank_; }

 private:
  int rank_at(int corner) const {
    if (corner >= pairs_) return corner + pairs_;
    return root_ / 2 == corner ? root_ : 2 * corner;
  }

  int rank_;
  int root_;
  int corners_;
  int pairs_;
};

// A round of recursive halving: the parts of the result that stay here and go to the neighbour.
struct Halving {
  Buffer kept;
  Buffer given;
};

// The first half of Rabenseifner's algorithm: leaves each corner with one finished part of `out`.
// Then calls undo(bit, halving) for each round, the last first.
template <typename Undo>
void halve(Schedule& schedule, const Hypercube& cube, Partial& partial, const Buffer& out,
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
  const Hypercube cube(schedule, root);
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

// Aligned ranges of ranks merge in pairs. A range is led by the root if it has it, and otherwise by
// its first rank, so the order of operands is the same for every root.
Buffer reduce_binomial(Schedule& schedule, const Buffer& in, const Buffer& out, int root) {
  const int rank = schedule.rank();
  const auto leader = [&](int member, int width) {
    return (member ^ root) < width ? root : member & -width;
  };
  std::optional<Partial> partial;
  for (int width = 1; width < schedule.size(); width *= 2) {
    const int partner = leader(rank ^ width, width);
    if (partner >= schedule.size()) continue;
    if (leader(rank, 2 * width) != rank) {
      schedule.send(partner, partial ? partial->value() : in);
      return {};
    }
    if (!partial) partial.emplace(schedule, in, rank == root ? out : schedule.scratch(in.size));
    partial->absorb(partner);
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
void absorb_many(Schedule& schedule, const Hypercube& cube, int step, const Buffer& ours,
                 const Buffer& out) {
  const int count = std::min(kFanIn, cube.corners() / step);
  const int place = cube.corner() / step % kFanIn;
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
  const Hypercube cube(schedule, 0);
  if (cube.sits_out()) return schedule.send(cube.twin(), in);
  Partial partial(schedule, in, out);
  if (cube.paired()) partial.absorb(cube.twin());
  Buffer value = partial.value();
  for (int step = 1; step < cube.corners(); step *= kFanIn) {
    if (const int place = cube.corner() / step % kFanIn; place != 0) {
      return schedule.send(cube.neighbour(place * step), value);
    }
    absorb_many(schedule, cube, step, std::exchange(value, out), out);
  }
}

void allreduce_in_few_hops(Schedule& schedule, const Hypercube& cube, Buffer value,
                           const Buffer& out) {
  for (int step = 1; step < cube.corners(); step *= kFanIn) {
    for (int other = step; other < std::min(cube.corners(), kFanIn * step); other += step) {
      schedule.send(cube.neighbour(other), value);
    }
    absorb_many(schedule, cube, step, std::exchange(value, out), out);
  }
}

Buffer allreduce_flat(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit) {
  const Hypercube cube(schedule, 0);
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
  if (choose(schedule.tunables(), Collective::kAllreduce, in.size, schedule.size()) ==
      Algorithm::kRabenseifner) {
    halve(schedule, cube, partial, out, unit, [&](int bit, const Halving& round) {
      schedule.exchange(cube.neighbour(bit), round.kept, cube.neighbour(bit), round.given);
    });
  } else if (cube.corners() > 2 && exchanges_with_many(schedule.team(), in.size)) {
    allreduce_in_few_hops(schedule, cube, partial.value(), out);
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
    return allreduce_flat(schedule, in, out, unit);
  reduce_in_few_hops(schedule, in, out);
  schedule.multicast(out, 0);
  return out;
}

// Null if the reduction is to be flat.
const Hierarchy* hierarchy_for(const Schedule& schedule, const Buffer& in) {
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  if (hierarchy == nullptr) return nullptr;
  return reduces_by_hosts(schedule.team(), in.size, schedule.commutative()) ? hierarchy : nullptr;
}

// To the subgroup's root. Afterwards `in` is free again.
Buffer reduce_among(Schedule& schedule, const Subgroup& subgroup, const Buffer& in,
                    const Buffer& out, std::size_t unit) {
  Buffer result;
  schedule.among(subgroup, [&] { result = reduce_flat(schedule, in, out, unit, subgroup.root); });
  schedule.wait();
  return result;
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

Buffer packed_operand(Schedule& schedule, const Operands& operands, Count count) {
  if (schedule.team().inter()) not_in_place(operands.send, kBetweenGroups);
  schedule.reduce_with(operands.reduction);
  const void* base = operands.send.value_or(operands.receive);
  return packed_data(schedule, operands.reduction.type().buffer(base, count));
}

Buffer reduce_locally(Schedule& schedule, const Buffer& in, const Buffer& out, std::size_t unit,
                      int root) {
  const Hierarchy* hierarchy = hierarchy_for(schedule, in);
  if (hierarchy == nullptr) return reduce_flat(schedule, in, out, unit, root);
  const Subgroup host = hierarchy->host(root);
  const bool leads = host.own == host.root;
  const Buffer room = leads && schedule.rank() != root ? schedule.scratch(in.size) : out;
  const Buffer partial = reduce_among(schedule, host, in, room, unit);
  return leads ? reduce_among(schedule, hierarchy->leaders(root), partial, out, unit) : Buffer();
}

Buffer allreduce_locally(Schedule& schedule, const Buffer& in, const Buffer& out,
                         std::size_t unit) {
  if (schedule.team().hierarchy == nullptr) return allreduce_between_hosts(schedule, in, out, unit);
  const Hierarchy* hierarchy = hierarchy_for(schedule, in);
  if (hierarchy == nullptr) return allreduce_flat(schedule, in, out, unit);
  const Subgroup host = hierarchy->host(0);
  const Buffer partial = reduce_among(schedule, host, in, out, unit);
  if (host.own == host.root) {
    schedule.among(hierarchy->leaders(0),
                   [&] { allreduce_between_hosts(schedule, partial, out, unit); });
  }
  broadcast_among(schedule, host, out);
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
  const Buffer result =
      reduce_locally(schedule, in, packed_room(schedule, receive), operands.reduction.unit(), root);
  if (at_root) schedule.copy(result, receive);
}

void allreduce(Schedule& schedule, const Operands& operands, Count count) {
  const Buffer in = packed_operand(schedule, operands, count);
  const Buffer receive = operands.reduction.type().buffer(operands.receive, count);
  const std::size_t unit = operands.reduction.unit();
  if (schedule.team().inter()) {
    schedule.copy(swap_reductions(schedule, in, unit), receive);
    broadcast_locally(schedule, receive, 0);
  } else {
    schedule.copy(allreduce_locally(schedule, in, packed_room(schedule, receive), unit), receive);
  }
}

}  // namespace railmpi::collective
