// Barrier and broadcast.
#include "collective/planning.hpp"
#include "collective/selection.hpp"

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
  if (choose(Collective::kBroadcast, data.size, schedule.size()) == Algorithm::kBinomial) {
    broadcast_binomial(schedule, data, root);
  } else {
    broadcast_scatter_allgather(schedule, data, root);
  }
}

// Dissemination: after each round, a rank has heard of twice as many others.
void barrier_flat(Schedule& schedule) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  for (int distance = 1; distance < size; distance *= 2) {
    schedule.exchange(around(rank, distance, size), {}, around(rank, -distance, size), {});
  }
}

void barrier_by_hosts(Schedule& schedule, const Hierarchy& hierarchy) {
  const Circle host = hierarchy.host(0);
  schedule.among(host, [&] {
    const BinomialTree tree(schedule, host.root);
    tree.for_each_child([&](int child, int, int) { schedule.receive(child, {}); });
    schedule.wait();
    if (tree.node() != 0) schedule.send(tree.parent(), {});
  });
  if (host.own == host.root) schedule.among(hierarchy.leaders(0), [&] { barrier_flat(schedule); });
  broadcast_among(schedule, host, {});
}

}  // namespace

void broadcast_among(Schedule& schedule, const Circle& circle, const Buffer& data) {
  schedule.among(circle, [&] { broadcast_flat(schedule, data, circle.root); });
}

void broadcast_locally(Schedule& schedule, const Buffer& data, int root) {
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  if (hierarchy == nullptr) return broadcast_flat(schedule, data, root);
  const Circle host = hierarchy->host(root);
  if (host.own == host.root) broadcast_among(schedule, hierarchy->leaders(root), data);
  broadcast_among(schedule, host, data);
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
    barrier_flat(schedule);
  }
  if (!schedule.team().inter()) return;
  if (schedule.rank() == 0) schedule.exchange(0, {}, 0, {}, Side::kRemote);
  broadcast_locally(schedule, {}, 0);
}

}  // namespace railmpi::collective
