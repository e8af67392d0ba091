// Barrier and broadcast.
#include "collective/algorithms/planning.hpp"
#include "collective/multicast/multicast.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

void broadcast_binomial(Schedule& schedule, const Buffer& data, int root) {
  const BinomialTree tree(schedule, root);
  if (tree.node() != 0) {
    schedule.receive(tree.parent(), data);
    schedule.wait();
  }
  tree.for_each_child([&](int child, int, int) { schedule.send(child, data); });
}

// Scatters a piece to each rank and passes the pieces round a ring, so that no rank sends much more
// than twice the data, however many there are.
void broadcast_scatter_allgather(Schedule& schedule, const Buffer& data, int root) {
  const BinomialTree tree(schedule, root);
  const int size = schedule.size();
  const int node = tree.node();
  const Buffer packed = node == 0 ? packed_data(schedule, data) : packed_room(schedule, data);
  const auto pieces = [&](int first, int count) {
    const std::size_t piece = (data.size + size - 1) / size;
    const std::size_t start = std::min(first * piece, data.size);
    return slice(packed, start, std::min(count * piece, data.size - start));
  };

  if (node != 0) {
    schedule.receive(tree.parent(), pieces(node, tree.nodes()));
    schedule.wait();
  }
  tree.for_each_child([&](int child, int distance, int nodes) {
    schedule.send(child, pieces(node + distance, nodes));
  });
  schedule.wait();

  // The root lacks nothing, and its buffer may be read-only.
  for (int step = 0; step < size - 1; ++step) {
    if (node != size - 1) {
      schedule.send(around(schedule.rank(), 1, size), pieces(around(node, -step, size), 1));
    }
    if (node != 0) {
      schedule.receive(around(schedule.rank(), -1, size), pieces(around(node, -step - 1, size), 1));
    }
    schedule.wait();
  }
  if (node != 0) schedule.copy(packed, data);
}

void broadcast_flat(Schedule& schedule, const Buffer& data, int root) {
  if (choose(schedule.tunables(), Collective::kBroadcast, data.size, schedule.size()) ==
      Algorithm::kBinomial) {
    broadcast_binomial(schedule, data, root);
  } else {
    broadcast_scatter_allgather(schedule, data, root);
  }
}

// Among one rank of each host.
void broadcast_between_hosts(Schedule& schedule, Multicast* multicast, const Buffer& data,
                             int root) {
  if (multicast == nullptr || !multicast->count_use()) return broadcast_flat(schedule, data, root);
  const bool sends = schedule.rank() == root;
  const Buffer packed = sends ? packed_data(schedule, data) : packed_room(schedule, data);
  schedule.multicast(packed, root);
  if (!sends) schedule.copy(packed, data);
}

// Dissemination: after each round, a rank has heard of `radix` times as many others.
void barrier_flat(Schedule& schedule) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  const int radix = schedule.team().in_shared_memory ? kFanIn : 2;
  for (int step = 1; step < size; step *= radix) {
    for (int distance = step; distance < std::min(size, radix * step); distance += step) {
      schedule.send(around(rank, distance, size), {});
      schedule.receive(around(rank, -distance, size), {});
    }
    schedule.wait();
  }
}

void barrier_between_hosts(Schedule& schedule) {
  Multicast* multicast = schedule.multicast_for(MulticastUse::kRelease, 0);
  if (multicast == nullptr || !multicast->count_use()) return barrier_flat(schedule);
  const int rank = schedule.rank();
  for (int step = 1; step < schedule.size(); step *= kFanIn) {
    if (const int place = rank / step % kFanIn; place != 0) {
      schedule.send(rank - place * step, {});
      break;
    }
    const int end = std::min(rank + kFanIn * step, schedule.size());
    for (int other = rank + step; other < end; other += step) schedule.receive(other, {});
    schedule.wait();
  }
  schedule.multicast({}, 0);
}

void barrier_by_hosts(Schedule& schedule, const Hierarchy& hierarchy) {
  const Subgroup host = hierarchy.host(0);
  schedule.among(host, [&] {
    const BinomialTree tree(schedule, host.root);
    tree.for_each_child([&](int child, int, int) { schedule.receive(child, {}); });
    schedule.wait();
    if (tree.node() != 0) schedule.send(tree.parent(), {});
  });
  if (host.own == host.root)
    schedule.among(hierarchy.leaders(0), [&] { barrier_between_hosts(schedule); });
  broadcast_among(schedule, host, {});
}

}  // namespace

void broadcast_among(Schedule& schedule, const Subgroup& subgroup, const Buffer& data) {
  schedule.among(subgroup, [&] { broadcast_flat(schedule, data, subgroup.root); });
}

void broadcast_locally(Schedule& schedule, const Buffer& data, int root) {
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  Multicast* multicast = schedule.multicast_for(MulticastUse::kBroadcast, data.size);
  if (hierarchy == nullptr) return broadcast_between_hosts(schedule, multicast, data, root);
  // Only a host's first rank is in the multicast group, so it may have to speak for the root.
  const int speaker = multicast != nullptr ? hierarchy->first_rank_beside(root) : root;
  const Subgroup host = hierarchy->host(root);
  const bool speaks_for_root = schedule.rank() == speaker && speaker != root;
  if (speaks_for_root) broadcast_among(schedule, host, data);
  if (hierarchy->host(speaker).root_rank == schedule.rank()) {
    const Subgroup leaders = hierarchy->leaders(speaker);
    schedule.among(leaders,
                   [&] { broadcast_between_hosts(schedule, multicast, data, leaders.root); });
  }
  if (!speaks_for_root) broadcast_among(schedule, host, data);
}

void broadcast(Schedule& schedule, const Buffer& data, int root) {
  const Role role = role_in(schedule.team(), root);
  if (!schedule.team().inter()) {
    broadcast_locally(schedule, data, root);
  } else if (role.root) {
    schedule.send(0, data, Side::kRemote);
  } else if (role.member) {
    if (schedule.rank() == 0) schedule.receive(root, data, Side::kRemote);
    schedule.wait();
    broadcast_locally(schedule, data, 0);
  }
}

void barrier(Schedule& schedule) {
  if (const Hierarchy* hierarchy = schedule.team().hierarchy) {
    barrier_by_hosts(schedule, *hierarchy);
  } else {
    barrier_between_hosts(schedule);
  }
  if (!schedule.team().inter()) return;
  if (schedule.rank() == 0) schedule.exchange(0, {}, 0, {}, Side::kRemote);
  broadcast_locally(schedule, {}, 0);
}

}  // namespace railmpi::collective
