// Barrier and broadcast.
#include <cmath>

#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/multicast/multicast.hpp"
#include "collective/schedule/announcement.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// Segments follow each other down a tree in which a rank has `fan_out` children, so no rank sends
// more than that many times the data. Longer segments cost fewer round trips, and shorter ones fill
// the pipeline sooner; the best balance grows with the root of the size.
void broadcast_pipelined(Schedule& schedule, const Buffer& packed, int root, Algorithm algorithm) {
  const int fan_out = algorithm == Algorithm::kChain ? 1 : 2;
  const int size = schedule.size();
  const int node = around(schedule.rank(), -root, size);
  const double depth = fan_out == 1 ? size : std::log2(size + 1);
  const double balance = static_cast<double>(packed.size) / depth *
                         static_cast<double>(schedule.tunables().bytes_in_round_trip);
  const std::size_t segment =
      round_up(static_cast<std::size_t>(std::sqrt(balance)) + 1, kCacheLine);
  const auto segment_at = [&](std::size_t start) {
    return slice(packed, start, std::min(segment, packed.size - start));
  };

  const int parent = around((node - 1) / fan_out, root, size);
  if (node != 0) schedule.receive(parent, segment_at(0));
  for (std::size_t start = 0; start == 0 || start < packed.size; start += segment) {
    if (node != 0) schedule.wait();
    if (node != 0 && start + segment < packed.size)
      schedule.receive(parent, segment_at(start + segment));
    for (int child = fan_out * node + 1; child <= fan_out * (node + 1) && child < size; ++child)
      schedule.send(around(child, root, size), segment_at(start));
  }
}

Algorithm flat_algorithm(const Schedule& schedule, std::size_t size) {
  const Algorithm chosen =
      choose(schedule.tunables(), Collective::kBroadcast, size, schedule.size());
  return size > sizeof(Announcement) ? chosen : Algorithm::kBinomial;
}

Buffer announce(Schedule& schedule, Announcement::Kind kind, std::size_t size) {
  const Buffer room = schedule.scratch(sizeof(Announcement));
  room.unpack(0, bytes_of(Announcement::of(kind, size)));
  return room;
}

// If that is what has come into `room`, it no longer counts as the root's data.
std::optional<std::size_t> take_announcement(Schedule& schedule, Announcement::Kind kind,
                                             const Buffer& room) {
  const auto found = Announcement::in(room, schedule.short_size());
  if (!found || found->kind != kind) return std::nullopt;
  schedule.set_short_size(SIZE_MAX);
  return found->announced();
}

void receive_roots_data(Schedule& schedule, int rank, const Buffer& room,
                        Side side = Side::kLocal) {
  schedule.receive_at_most(rank, room, side);
  schedule.carry_roots_data(0);
  schedule.wait();
}

void unpack_roots_data(Schedule& schedule, const Buffer& packed, const Buffer& data) {
  const std::size_t before = schedule.steps().size();
  schedule.copy(packed, data);
  schedule.carry_roots_data(before);
}

void send_down(Schedule& schedule, const BinomialTree& tree, const Buffer& data) {
  tree.for_each_child([&](int child, int, int) { schedule.send(child, data); });
}

// Once a rank knows how long the data are. Those of a short broadcast it has already.
void pass_on_announced(Schedule& schedule, const Buffer& packed, int root, bool is_announced,
                       const Buffer& announcement) {
  const BinomialTree tree(schedule, root);
  if (!is_announced) return send_down(schedule, tree, packed);
  send_down(schedule, tree, announcement);
  broadcast_pipelined(schedule, packed, root, flat_algorithm(schedule, packed.size));
}

// The steps are planned for data that fill the room, and a detour serves for any others. The
// announcement is short, so it usually outruns the first segment.
void broadcast_announced(Schedule& schedule, const Buffer& packed, int root) {
  constexpr auto kKind = Announcement::Kind::kPastBinomial;
  const BinomialTree tree(schedule, root);
  const Buffer announcement = announce(schedule, kKind, packed.size);
  const std::span end = schedule.scratch().take_array<std::size_t>(1);
  const Subgroup* subgroup = schedule.subgroup();
  if (tree.node() != 0) receive_roots_data(schedule, tree.parent(), packed);
  schedule.compute([=, &schedule, is_root = tree.node() == 0,
                    ranks = subgroup != nullptr ? std::optional(*subgroup) : std::nullopt] {
    const auto announced = is_root ? std::nullopt : take_announcement(schedule, kKind, packed);
    const std::size_t size = announced.value_or(schedule.short_size());
    if (size == packed.size) return;
    if (size < packed.size) schedule.set_short_size(size);
    announcement.unpack(0, bytes_of(Announcement::of(kKind, size)));
    const auto plan = [&] {
      const Buffer data = size <= packed.size ? first_bytes(packed, size) : schedule.scratch(size);
      const bool is_long =
          is_root ? flat_algorithm(schedule, size) != Algorithm::kBinomial : announced.has_value();
      pass_on_announced(schedule, data, root, is_long, announcement);
      if (size > packed.size) schedule.copy(data, packed);
    };
    schedule.detour(end[0], [&] { ranks ? schedule.among(*ranks, plan) : plan(); });
  });
  schedule.carry_roots_data(0);
  pass_on_announced(schedule, packed, root, true, announcement);
  schedule.wait();
  end[0] = schedule.steps().size();
}

void broadcast_flat(Schedule& schedule, const Buffer& data, int root) {
  const Algorithm algorithm = flat_algorithm(schedule, data.size);
  if (algorithm != Algorithm::kBinomial) {
    const bool sends = schedule.rank() == root;
    const Buffer packed = sends ? packed_data(schedule, data) : packed_room(schedule, data);
    schedule.follows_root() ? broadcast_announced(schedule, packed, root)
                            : broadcast_pipelined(schedule, packed, root, algorithm);
    if (!sends) unpack_roots_data(schedule, packed, data);
    return;
  }
  if (!schedule.follows_root()) return broadcast_binomial(schedule, data, root);
  const BinomialTree tree(schedule, root);
  if (tree.node() != 0) receive_roots_data(schedule, tree.parent(), data);
  tree.for_each_child([&](int child, int, int) {
    schedule.send(child, data);
    schedule.carry_roots_data(0);
  });
}

[[gnu::noinline]] void plan_broadcast_on_node(Schedule& schedule, const Buffer& data, int root) {
  BoardSteps* steps = schedule.board_steps();
  const std::size_t stages = steps != nullptr ? steps->stage_count() : 0;
  plan_stage(
      schedule, RAILMPI_ON_BOARD(broadcast), [&] { broadcast_flat(schedule, data, root); }, data,
      root);
  if (!schedule.follows_root() || steps == nullptr || steps->stage_count() == stages) return;
  BoardSteps::Stage& stage = steps->stage(static_cast<int>(stages));
  stage.root = root;
  stage.room = data;
}

[[gnu::always_inline]] inline void broadcast_on_node(Schedule& schedule, const Buffer& data,
                                                     int root) {
  if (!try_at_once(schedule, RAILMPI_ON_BOARD(broadcast), data, root))
    plan_broadcast_on_node(schedule, data, root);
}

// Among one rank of each host.
void broadcast_between_hosts(Schedule& schedule, Multicast* multicast, const Buffer& data, int root,
                             std::size_t likely_size) {
  if (multicast == nullptr || !multicast->count_use()) return broadcast_flat(schedule, data, root);
  const bool sends = schedule.rank() == root;
  const Buffer packed = sends ? packed_data(schedule, data) : packed_room(schedule, data);
  schedule.multicast(packed, root, likely_size);
  if (!sends) unpack_roots_data(schedule, packed, data);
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
  send_down(schedule, tree, data);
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

namespace {

void broadcast_by_hosts(Schedule& schedule, const Buffer& data, int root, std::size_t likely_size) {
  const Hierarchy* hierarchy = schedule.team().hierarchy;
  Multicast* multicast = schedule.multicast_for(MulticastUse::kBroadcast, data.size);
  if (hierarchy == nullptr)
    return broadcast_between_hosts(schedule, multicast, data, root, likely_size);
  // Only a host's first rank is in the multicast group, so it may have to speak for the root.
  const int speaker = multicast != nullptr ? hierarchy->first_rank_beside(root) : root;
  const Subgroup host = hierarchy->host(root);
  const bool speaks_for_root = schedule.rank() == speaker && speaker != root;
  if (speaks_for_root) broadcast_on_host(schedule, host, data);
  if (hierarchy->host(speaker).root_rank == schedule.rank()) {
    const Subgroup leaders = hierarchy->leaders(speaker);
    schedule.among(leaders, [&] {
      broadcast_between_hosts(schedule, multicast, data, leaders.root, likely_size);
    });
  }
  if (!speaks_for_root) broadcast_on_host(schedule, host, data);
}

// Whether only its length keeps a broadcast from multicast.
bool is_past_multicast(const Schedule& schedule, std::size_t size) {
  return schedule.multicast_for(MulticastUse::kBroadcast, sizeof(Announcement) + 1) != nullptr &&
         schedule.multicast_for(MulticastUse::kBroadcast, size) == nullptr;
}

// It is blocking, so its rest may be planned late.
void broadcast_past_multicast(Schedule& schedule, const Buffer& data, int root) {
  constexpr auto kKind = Announcement::Kind::kPastMulticast;
  if (schedule.rank() == root) {
    const Buffer announcement = announce(schedule, kKind, data.size);
    schedule.follow_root(data, [&] { broadcast_by_hosts(schedule, announcement, root, SIZE_MAX); });
    return broadcast_by_hosts(schedule, data, root, SIZE_MAX);
  }
  const Buffer room = first_bytes(data, schedule.tunables().multicast_limit);
  schedule.follow_root(data,
                       [&] { broadcast_by_hosts(schedule, room, root, sizeof(Announcement)); });
  schedule.then([&schedule, data, root] {
    const std::optional<std::size_t> size = take_announcement(schedule, kKind, data);
    if (!size) return;
    const Buffer whole = *size <= data.size ? first_bytes(data, *size) : schedule.scratch(*size);
    broadcast_by_hosts(schedule, whole, root, SIZE_MAX);
    if (*size <= data.size) return;
    schedule.wait();
    schedule.copy(whole, data);
  });
}

}  // namespace

void broadcast_locally(Schedule& schedule, const Buffer& data, int root) {
  if (is_node_team(schedule.team())) return broadcast_on_node(schedule, data, root);
  broadcast_by_hosts(schedule, data, root, SIZE_MAX);
}

void broadcast(Schedule& schedule, const Buffer& data, int root) {
  const Role role = role_in(schedule.team(), root);
  if (!schedule.team().inter() && is_node_team(schedule.team())) {
    schedule.follow_root(
        data, [&]() __attribute__((always_inline)) { broadcast_on_node(schedule, data, root); });
  } else if (!schedule.team().inter()) {
    if (is_past_multicast(schedule, data.size))
      return broadcast_past_multicast(schedule, data, root);
    schedule.follow_root(data, [&] { broadcast_locally(schedule, data, root); });
  } else if (role.root) {
    schedule.send(0, data, Side::kRemote);
  } else if (role.member) {
    schedule.follow_root(data, [&] {
      if (schedule.rank() == 0) receive_roots_data(schedule, root, data, Side::kRemote);
      broadcast_locally(schedule, data, 0);
    });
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
