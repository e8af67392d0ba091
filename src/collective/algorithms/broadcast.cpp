// Barrier and broadcast.
#include <cmath>

#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/multicast/multicast.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// Segments follow each other down a tree in which a rank has `fan_out` children, so no rank sends
// more than that many times the data. Longer segments cost fewer round trips, and shorter ones fill
// the pipeline sooner; the best balance grows with the root of the size.
void broadcast_pipelined(Schedule& schedule, const Buffer& data, int root, int fan_out) {
  const int size = schedule.size();
  const int node = around(schedule.rank(), -root, size);
  const Buffer packed = node == 0 ? packed_data(schedule, data) : packed_room(schedule, data);
  const double depth = fan_out == 1 ? size : std::log2(size + 1);
  const double balance = static_cast<double>(data.size) / depth *
                         static_cast<double>(schedule.tunables().bytes_in_round_trip);
  const std::size_t segment =
      round_up(static_cast<std::size_t>(std::sqrt(balance)) + 1, kCacheLine);
  const auto segment_at = [&](std::size_t start) {
    return slice(packed, start, std::min(segment, data.size - start));
  };

  const int parent = around((node - 1) / fan_out, root, size);
  if (node != 0) schedule.receive(parent, segment_at(0));
  for (std::size_t start = 0; start == 0 || start < data.size; start += segment) {
    if (node != 0) schedule.wait();
    if (node != 0 && start + segment < data.size)
      schedule.receive(parent, segment_at(start + segment));
    for (int child = fan_out * node + 1; child <= fan_out * (node + 1) && child < size; ++child)
      schedule.send(around(child, root, size), segment_at(start));
  }
  if (node != 0) schedule.copy(packed, data);
}

void broadcast_flat(Schedule& schedule, const Buffer& data, int root) {
  const Algorithm algorithm =
      choose(schedule.tunables(), Collective::kBroadcast, data.size, schedule.size());
  if (algorithm == Algorithm::kBinomial) return broadcast_binomial(schedule, data, root);
  broadcast_pipelined(schedule, data, root, algorithm == Algorithm::kChain ? 1 : 2);
}

void broadcast_on_node(Schedule& schedule, const Buffer& data, int root) {
  on_node(
      schedule, RAILMPI_ON_BOARD(broadcast), [&] { broadcast_flat(schedule, data, root); }, data,
      root);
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

void barrier_between_hosts(Schedule& schedule) {
  Multicast* multicast = schedule.multicast_for(MulticastUse::kRelease, 0);
  if (multicast == nullptr || !multicast->count_use()) return barrier_by_dissemination(schedule);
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
  const auto report_by_messages = [&] {
    const BinomialTree tree(schedule, host.root);
    tree.for_each_child([&](int child, int, int) { schedule.receive(child, {}); });
    schedule.wait();
    if (tree.node() != 0) schedule.send(tree.parent(), {});
  };
  if (host.size() > 1) {
    schedule.among(host, [&] {
      on_node(schedule, RAILMPI_ON_BOARD(report_to), report_by_messages, host.root);
    });
  }
  if (host.own == host.root)
    schedule.among(hierarchy.leaders(0), [&] { barrier_between_hosts(schedule); });
  broadcast_on_host(schedule, host, {});
}

}  // namespace

void broadcast_binomial(Schedule& schedule, const Buffer& data, int root) {
  const BinomialTree tree(schedule, root);
  if (tree.node() != 0) {
    schedule.receive(tree.parent(), data);
    schedule.wait();
  }
  tree.for_each_child([&](int child, int, int) { schedule.send(child, data); });
}

// After each round, a rank has heard of `radix` times as many others.
void barrier_by_dissemination(Schedule& schedule) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  const int radix = radix_for(schedule.tunables(), 0);
  for (int step = 1; step < size; step *= radix) {
    for (int distance = step; distance < std::min(size, radix * step); distance += step) {
      schedule.send(around(rank, distance, size), {});
      schedule.receive(around(rank, -distance, size), {});
    }
    schedule.wait();
  }
}

void broadcast_on_host(Schedule& schedule, const Subgroup& host, const Buffer& data) {
  if (host.size() > 1) schedule.among(host, [&] { broadcast_on_node(schedule, data, host.root); });
}

void broadcast_locally(Schedule& schedule, const Buffer& data, int root) {
  if (is_node_team(schedule.team())) return broadcast_on_node(schedule, data, root);
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  Multicast* multicast = schedule.multicast_for(MulticastUse::kBroadcast, data.size);
  if (hierarchy == nullptr) return broadcast_between_hosts(schedule, multicast, data, root);
  // Only a host's first rank is in the multicast group, so it may have to speak for the root.
  const int speaker = multicast != nullptr ? hierarchy->first_rank_beside(root) : root;
  const Subgroup host = hierarchy->host(root);
  const bool speaks_for_root = schedule.rank() == speaker && speaker != root;
  if (speaks_for_root) broadcast_on_host(schedule, host, data);
  if (hierarchy->host(speaker).root_rank == schedule.rank()) {
    const Subgroup leaders = hierarchy->leaders(speaker);
    schedule.among(leaders,
                   [&] { broadcast_between_hosts(schedule, multicast, data, leaders.root); });
  }
  if (!speaks_for_root) broadcast_on_host(schedule, host, data);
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
  if (is_node_team(schedule.team()))
    return on_node(schedule, RAILMPI_ON_BOARD(barrier),
                   [&] { barrier_by_dissemination(schedule); });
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
