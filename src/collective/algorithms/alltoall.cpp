// The collectives in which every rank receives a block from every other: allgather and alltoall.
#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// In step k a rank sends k places ahead and receives from k places behind, which spreads the load.
// Only the schedule's window holds it back. Blocks of varying size are often empty, and then cost
// neither a message nor a connection.
template <typename BlockFor>
void exchange_pairwise(Schedule& schedule, const BlockFor& block_for, const Blocks& receive) {
  const Team& team = schedule.team();
  const int ring = std::max(team.size(), team.partners());
  const auto travels = [&](const Buffer& block) { return block.size != 0 || receive.equal(); };
  for (int step = team.inter() ? 0 : 1; step < ring; ++step) {
    if (const int to = around(team.rank, step, ring); to < team.partners()) {
      const Buffer data = block_for(to);
      if (travels(data)) schedule.send(to, data, partners_side(team));
    }
    if (const int from = around(team.rank, -step, ring); from < team.partners()) {
      const Buffer room = receive[from];
      if (travels(room)) schedule.receive_at_most(from, room, partners_side(team));
    }
  }
}

void allgather_ring(Schedule& schedule, const Buffer& own, const Blocks& receive) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  Buffer latest = own;
  for (int step = 1; step < size; ++step) {
    if (step > 1) schedule.wait();
    schedule.send(around(rank, 1, size), latest);
    latest = receive[around(rank, -step, size)];
    schedule.receive(around(rank, -1, size), latest);
  }
  schedule.copy(own, receive[rank]);
}

// Each rank collects the blocks that follow its own, twice as many in each round.
void allgather_bruck(Schedule& schedule, const Buffer& own, const Blocks& receive) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  const auto size_of_first = [&](int blocks) {
    const int before_end = std::min(blocks, size - rank);
    return receive.packed_size(rank, before_end) + receive.packed_size(0, blocks - before_end);
  };
  const Buffer rotated = schedule.scratch(size_of_first(size));
  std::size_t filled = size_of_first(1);
  schedule.copy(own, slice(rotated, 0, filled));
  for (int held = 1; held < size; held *= 2) {
    const int blocks = std::min(held, size - held);
    const Buffer room = slice(rotated, filled, size_of_first(held + blocks) - filled);
    schedule.exchange(around(rank, -held, size), slice(rotated, 0, size_of_first(blocks)),
                      around(rank, held, size), room);
    filled += room.size;
  }

  std::size_t offset = 0;
  const auto deliver = [&](const Buffer& room) {
    schedule.copy(slice(rotated, offset, room.size), room);
    offset += room.size;
  };
  if (receive.equal()) {
    deliver(receive.range(rank, size - rank));
    deliver(receive.range(0, rank));
  } else {
    for (int place = 0; place < size; ++place) deliver(receive[around(rank, place, size)]);
  }
}

// A block that is to go d ranks ahead stays in slot d, and moves in the rounds of d's bits.
void alltoall_bruck(Schedule& schedule, const Blocks& send, const Blocks& receive) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  const std::size_t block = receive[0].size;
  const Buffer slots = schedule.scratch(size * block);
  const Buffer outgoing = schedule.scratch(size / 2 * block);
  const Buffer incoming = schedule.scratch(size / 2 * block);
  schedule.copy(send.range(rank, size - rank), slice(slots, 0, (size - rank) * block));
  schedule.copy(send.range(0, rank), slice(slots, (size - rank) * block, rank * block));

  for (int bit = 1; bit < size; bit *= 2) {
    const auto for_each_run = [&](auto visit) {
      std::size_t offset = 0;
      for (int slot = bit; slot < size; slot += 2 * bit) {
        const Buffer run = slice(slots, slot * block, std::min(bit, size - slot) * block);
        visit(run, offset);
        offset += run.size;
      }
      return offset;
    };
    const std::size_t moved = for_each_run([&](const Buffer& run, std::size_t offset) {
      schedule.copy(run, slice(outgoing, offset, run.size));
    });
    schedule.exchange(around(rank, bit, size), slice(outgoing, 0, moved), around(rank, -bit, size),
                      slice(incoming, 0, moved));
    for_each_run([&](const Buffer& run, std::size_t offset) {
      schedule.copy(slice(incoming, offset, run.size), run);
    });
  }
  for (int slot = 0; slot < size; ++slot) {
    schedule.copy(slice(slots, slot * block, block), receive[around(rank, -slot, size)]);
  }
}

// In step k the ranks that add up to k swap blocks, so room for one block is enough.
void alltoall_in_place(Schedule& schedule, const Blocks& blocks) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  std::size_t largest = 0;
  for (int other = 0; other < size; ++other) largest = std::max(largest, blocks[other].size);
  const Buffer spare = schedule.scratch(largest);
  for (int step = 0; step < size; ++step) {
    const int partner = around(step, -rank, size);
    const Buffer block = blocks[partner];
    if (partner == rank || (block.size == 0 && !blocks.equal())) continue;
    schedule.copy(block, spare);
    schedule.exchange(partner, slice(spare, 0, block.size), partner, block);
  }
}

void allgather_by_messages(Schedule& schedule, const Buffer& own, const Blocks& receive) {
  const int size = schedule.size();
  const std::size_t mean_block = receive.packed_size(0, size) / size;
  if (choose(schedule.tunables(), Collective::kAllgather, mean_block, size) == Algorithm::kBruck) {
    allgather_bruck(schedule, own, receive);
  } else {
    allgather_ring(schedule, own, receive);
  }
}

// For equal blocks and hosts of consecutive ranks. Only the leaders use the network.
void allgather_by_hosts(Schedule& schedule, const Hierarchy& hierarchy, const Buffer& own,
                        const Blocks& receive) {
  const int size = schedule.size();
  const Subgroup host = hierarchy.host(0);
  if (host.size() > 1)
    schedule.among(host, [&] { gather_on_node(schedule, own, receive.from(host[0])); });
  if (host.size() == 1) schedule.copy(own, receive[host[0]]);
  schedule.wait();
  if (host.own == host.root) {
    const Subgroup leaders = hierarchy.leaders(0);
    const std::span shares = schedule.scratch().take_array<Buffer>(leaders.size());
    for (int leader = 0; leader < leaders.size(); ++leader) {
      const int end = leader + 1 < leaders.size() ? leaders[leader + 1] : size;
      shares[leader] = receive.range(leaders[leader], end - leaders[leader]);
    }
    schedule.among(leaders,
                   [&] { allgather_by_messages(schedule, shares[leaders.own], Blocks(shares)); });
    schedule.wait();
  }
  broadcast_on_host(schedule, host, receive.range(0, size));
}

void alltoall_by_messages(Schedule& schedule, const Blocks* send, const Blocks& receive) {
  const auto block_for = [&](int rank) { return (*send)[rank]; };
  if (schedule.team().inter()) {
    not_in_place(send, kBetweenGroups);
    exchange_pairwise(schedule, block_for, receive);
  } else if (receive.equal() && choose(schedule.tunables(), Collective::kAlltoall, receive[0].size,
                                       schedule.size()) == Algorithm::kBruck) {
    alltoall_bruck(schedule, send != nullptr ? *send : receive, receive);
  } else if (send != nullptr) {
    exchange_pairwise(schedule, block_for, receive);
    schedule.copy(block_for(schedule.rank()), receive[schedule.rank()]);
  } else {
    alltoall_in_place(schedule, receive);
  }
}

}  // namespace

void allgather(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive) {
  if (schedule.team().inter()) {
    const Buffer& own = not_in_place(send, kBetweenGroups);
    return exchange_pairwise(
        schedule, [&](int) { return own; }, receive);
  }
  const Buffer own = send ? *send : receive[schedule.rank()];
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  if (hierarchy != nullptr && hierarchy->in_order() && receive.equal())
    return allgather_by_hosts(schedule, *hierarchy, own, receive);
  const auto by_messages = [&] { allgather_by_messages(schedule, own, receive); };
  if (!is_node_team(schedule.team())) return by_messages();
  on_node(schedule, RAILMPI_ON_BOARD(allgather), by_messages, own, receive);
}

void alltoall(Schedule& schedule, const Blocks* send, const Blocks& receive) {
  const auto by_messages = [&] { alltoall_by_messages(schedule, send, receive); };
  if (!is_node_team(schedule.team())) return by_messages();
  on_node(schedule, RAILMPI_ON_BOARD(alltoall), by_messages, send != nullptr ? *send : receive,
          receive);
}

}  // namespace railmpi::collective
