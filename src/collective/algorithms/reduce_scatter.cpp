#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// How the result is divided among the ranks.
class Shares {
 public:
  Shares(Count each, int ranks) : each_(each), ranks_(ranks) {}
  Shares(Numbers counts, int ranks) : counts_(counts), ranks_(ranks) {}

  Count operator[](int rank) const {
    const Count count = counts_.size() == 0 ? each_ : counts_[rank];
    if (count < 0) fail(ErrorClass::kCount, "the count {} for rank {} is negative", count, rank);
    return count;
  }
  Count before(int rank) const {
    if (counts_.size() == 0) return datatype::checked_product((*this)[0], rank);
    Count sum = 0;
    for (int earlier = 0; earlier < rank; ++earlier) {
      sum = datatype::checked_sum(sum, (*this)[earlier]);
    }
    return sum;
  }
  Count total() const { return before(ranks_); }

 private:
  Count each_ = 0;
  Numbers counts_;
  int ranks_;
};

// Each rank sends every other its share directly. Contributions arrive from rank - 1 down to 0 and
// then from the last down to rank + 1; the two runs are reduced apart, to keep the ranks' order.
Buffer reduce_pairwise(Schedule& schedule, const Buffer& in, const Shares& shares,
                       const datatype::Type& type, const Buffer& out) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  std::size_t offset = type.packed_size(shares.before(rank));
  Buffer lower = slice(in, offset, out.size);
  const Buffer upper = schedule.scratch(rank == size - 1 ? 0 : out.size);
  const Buffer incoming = schedule.scratch(out.size);

  offset += out.size;
  for (int step = 1; step < size; ++step) {
    const int to = around(rank, step, size);
    const int from = around(rank, -step, size);
    if (to == 0) offset = 0;
    const Buffer share = slice(in, offset, type.packed_size(shares[to]));
    offset += share.size;
    schedule.exchange(to, share, from, from == size - 1 ? upper : incoming);
    if (from < rank) {
      schedule.combine(incoming, lower, out);
      lower = out;
    } else if (from != size - 1) {
      schedule.combine(incoming, upper, upper);
    }
  }
  if (rank == size - 1) return lower;
  schedule.combine(lower, upper, out);
  return out;
}

void scatter_from_first(Schedule& schedule, const Buffer& whole, const Shares& shares,
                        const datatype::Type& type, const Buffer& receive) {
  if (schedule.rank() != 0) return schedule.receive(0, receive);
  std::size_t offset = receive.size;
  for (int rank = 1; rank < schedule.size(); ++rank) {
    const Buffer share = slice(whole, offset, type.packed_size(shares[rank]));
    schedule.send(rank, share);
    offset += share.size;
  }
  schedule.copy(slice(whole, 0, receive.size), receive);
}

// The messages keep the order of operations that a board has.
void reduce_shares_on_node(Schedule& schedule, const Buffer& in, const Buffer& out,
                           const Shares& shares, const datatype::Type& type) {
  const std::size_t unit = schedule.reduction().unit();
  const std::span list = schedule.scratch().take_array<Buffer>(schedule.size());
  std::size_t offset = 0;
  for (int rank = 0; rank < schedule.size(); ++rank) {
    list[rank] = slice(in, offset, type.packed_size(shares[rank]));
    offset += list[rank].size;
  }
  const auto by_messages = [&] {
    const Buffer whole = allreduce_by_messages(schedule, in, schedule.scratch(in.size), unit);
    schedule.copy(slice(whole, list[schedule.rank()].base - in.base, out.size), out);
  };
  if (unit > kLargestBoardUnit) return by_messages();
  on_node(schedule, RAILMPI_ON_BOARD(reduce_scatter), by_messages, in, out, Blocks(list));
}

void reduce_shares(Schedule& schedule, const Operands& operands, const Shares& shares) {
  const datatype::Type& type = operands.reduction.type();
  const std::size_t unit = operands.reduction.unit();
  const Buffer in = packed_operand(schedule, operands, shares.total());
  const Buffer receive = type.buffer(operands.receive, shares[schedule.rank()]);
  // In place, the result would overwrite shares that are yet to be sent. A group of one has none.
  const auto room_apart = [&] {
    const bool overlaps = !operands.send && schedule.size() > 1;
    return overlaps ? schedule.scratch(receive.size) : packed_room(schedule, receive);
  };

  if (schedule.team().inter()) {
    scatter_from_first(schedule, swap_reductions(schedule, in, unit), shares, type, receive);
  } else if (is_node_team(schedule.team())) {
    const Buffer out = room_apart();
    reduce_shares_on_node(schedule, in, out, shares, type);
    schedule.copy(out, receive);
  } else if (choose(schedule.tunables(), Collective::kReduceScatter, in.size / schedule.size(),
                    schedule.size()) == Algorithm::kSliceOfAllreduce) {
    const Buffer whole = allreduce_locally(schedule, in, schedule.scratch(in.size), unit);
    const std::size_t offset = type.packed_size(shares.before(schedule.rank()));
    schedule.copy(slice(whole, offset, receive.size), receive);
  } else {
    schedule.copy(reduce_pairwise(schedule, in, shares, type, room_apart()), receive);
  }
}

}  // namespace

void reduce_scatter(Schedule& schedule, const Operands& operands, Numbers counts) {
  reduce_shares(schedule, operands, Shares(counts, schedule.size()));
}

void reduce_scatter_block(Schedule& schedule, const Operands& operands, Count count) {
  reduce_shares(schedule, operands, Shares(count, schedule.size()));
}

}  // namespace railmpi::collective
