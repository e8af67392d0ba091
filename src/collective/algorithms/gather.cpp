// Gather and its mirror image, scatter.
#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"
#include "collective/hosts/by_hosts.hpp"
#include "collective/select/selection.hpp"

namespace railmpi::collective {
namespace {

// The size of every rank's block, as this rank knows it.
std::size_t block_size(Role role, const Blocks& blocks, const std::optional<Buffer>& own) {
  return role.root ? blocks[0].size : not_in_place(own, kAwayFromRoot).size;
}

void gather_binomial(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
                     int root, std::size_t block) {
  const BinomialTree tree(schedule, root);
  const Buffer subtree = schedule.scratch(tree.nodes() * block);
  tree.for_each_child([&](int child, int distance, int nodes) {
    schedule.receive(child, slice(subtree, distance * block, nodes * block));
  });
  if (send) schedule.copy(*send, tree.node() == 0 ? receive[root] : slice(subtree, 0, block));
  schedule.wait();
  if (tree.node() != 0) return schedule.send(tree.parent(), subtree);

  const int after = schedule.size() - root - 1;
  schedule.copy(slice(subtree, block, after * block), receive.range(root + 1, after));
  schedule.copy(slice(subtree, (after + 1) * block, root * block), receive.range(0, root));
}

void scatter_binomial(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
                      int root, std::size_t block) {
  const BinomialTree tree(schedule, root);
  const Buffer subtree = schedule.scratch(tree.nodes() * block);
  if (tree.node() == 0) {
    const int rest = schedule.size() - root;
    schedule.copy(send.range(root, rest), slice(subtree, 0, rest * block));
    schedule.copy(send.range(0, root), slice(subtree, rest * block, root * block));
  } else {
    schedule.receive(tree.parent(), subtree);
    schedule.wait();
  }
  tree.for_each_child([&](int child, int distance, int nodes) {
    schedule.send(child, slice(subtree, distance * block, nodes * block));
  });
  if (receive) schedule.copy(slice(subtree, 0, block), *receive);
}

void gather_linear(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
                   int root) {
  const Team& team = schedule.team();
  const Role role = role_in(team, root);
  if (role.root) {
    for (int rank = 0; rank < team.partners(); ++rank) {
      if (rank != root) schedule.receive_at_most(rank, receive[rank], partners_side(team));
    }
    if (role.member && send) schedule.copy(*send, receive[root]);
  } else if (role.member) {
    schedule.send(root, not_in_place(send, kAwayFromRoot), partners_side(team));
  }
}

void scatter_linear(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
                    int root) {
  const Team& team = schedule.team();
  const Role role = role_in(team, root);
  if (role.root) {
    for (int rank = 0; rank < team.partners(); ++rank) {
      if (rank != root) schedule.send(rank, send[rank], partners_side(team));
    }
    if (role.member && receive) schedule.copy(send[root], *receive);
  } else if (role.member) {
    schedule.receive_at_most(root, not_in_place(receive, kAwayFromRoot), partners_side(team));
  }
}

// Between the groups of an intercommunicator: whether the blocks pass through the first rank of the
// group that has one each.
bool passes_through_first(const Schedule& schedule, Collective collective, Role role,
                          std::size_t block) {
  const Team& team = schedule.team();
  return packs_between_groups(*team.tunables, collective, block,
                              role.root ? team.partners() : team.size());
}

void gather_equal(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
                  int root) {
  const Team& team = schedule.team();
  const Role role = role_in(team, root);
  if (!role.root && !role.member) return;
  const std::size_t block = block_size(role, receive, send);
  if (!team.inter()) {
    if (choose(schedule.tunables(), Collective::kGather, block, team.size()) ==
        Algorithm::kBinomial)
      return gather_binomial(schedule, send, receive, root, block);
  } else if (passes_through_first(schedule, Collective::kGather, role, block)) {
    if (role.root) return schedule.receive(0, receive.range(0, team.partners()), Side::kRemote);
    const Buffer all = gather_to_first(schedule, *send);
    if (schedule.rank() == 0) schedule.send(root, all, Side::kRemote);
    return;
  }
  gather_linear(schedule, send, receive, root);
}

void scatter_equal(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
                   int root) {
  const Team& team = schedule.team();
  const Role role = role_in(team, root);
  if (!role.root && !role.member) return;
  const std::size_t block = block_size(role, send, receive);
  if (!team.inter()) {
    if (choose(schedule.tunables(), Collective::kScatter, block, team.size()) ==
        Algorithm::kBinomial)
      return scatter_binomial(schedule, send, receive, root, block);
  } else if (passes_through_first(schedule, Collective::kScatter, role, block)) {
    if (role.root) return schedule.send(0, send.range(0, team.partners()), Side::kRemote);
    const Buffer all = schedule.scratch(schedule.rank() == 0 ? team.size() * block : 0);
    if (schedule.rank() == 0) schedule.receive(root, all, Side::kRemote);
    schedule.wait();
    return scatter_binomial(schedule, blocks_in(all, block), receive, 0, block);
  }
  scatter_linear(schedule, send, receive, root);
}

// On a board the root alone would copy every block. A large message is copied by the other end, if
// that has a core. Only in a blocking call do all ranks find the board in the same state. The root
// goes by its own block, as the others do, in case it counts the blocks of all more generously.
[[gnu::always_inline]] inline bool goes_past_board(const Schedule& schedule,
                                                   const std::optional<Buffer>& own,
                                                   const Blocks& blocks, std::size_t limit) {
  const TeamBoards* boards = schedule.team().boards;
  return (own && own->size != 0 ? own->size : blocks[0].size) > limit &&
         schedule.size() >= schedule.tunables().board_scatter_ranks &&
         schedule.manner() == Manner::kBlocking && boards != nullptr &&
         boards->blocking.state() == LazyBoard::State::kOpen && !boards->blocking.board().crowded();
}

// Whether the blocks of a gather may travel packed together. A root may give an empty block where
// the others do not, so that tells nothing.
bool may_pack(const Schedule& schedule, std::size_t block) {
  const Tunables& tunables = schedule.tunables();
  return block != 0 &&
         (schedule.size() > std::min(tunables.board_fan_in, tunables.board_crowded_fan_in) ||
          choose(tunables, Collective::kGather, block, schedule.size()) == Algorithm::kBinomial);
}

void gather_any(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
                int root, bool equal) {
  const auto by_messages = [&] {
    (equal ? gather_equal : gather_linear)(schedule, send, receive, root);
  };
  if (schedule.team().inter()) return by_messages();
  if (!role_in(schedule.team(), root).root) {
    not_in_place(send, kAwayFromRoot);
  } else if (equal && send && send->size < receive[root].size && may_pack(schedule, send->size))
      [[unlikely]] {
    // The root's own block tells how long all are.
    const Blocks tight = blocks_in(schedule.scratch(schedule.size() * send->size), send->size);
    gather_any(schedule, send, tight, root, true);
    schedule.wait();
    for (int rank = 0; rank < schedule.size(); ++rank) schedule.copy(tight[rank], receive[rank]);
    return;
  }
  if (is_node_team(schedule.team())) {
    if (equal && goes_past_board(schedule, send, receive, schedule.tunables().board_gather_limit))
      return by_messages();
    return on_node(schedule, RAILMPI_ON_BOARD(gather), by_messages, send, receive, root, equal);
  }
  if (!try_gather_by_hosts(schedule, send, receive, root, equal)) by_messages();
}

void scatter_any(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
                 int root, bool equal) {
  const auto by_messages = [&] {
    (equal ? scatter_equal : scatter_linear)(schedule, send, receive, root);
  };
  if (schedule.team().inter()) return by_messages();
  if (!role_in(schedule.team(), root).root) not_in_place(receive, kAwayFromRoot);
  if (is_node_team(schedule.team())) {
    if (equal && goes_past_board(schedule, receive, send, schedule.tunables().board_scatter_limit))
      return by_messages();
    return on_node(schedule, RAILMPI_ON_BOARD(scatter), by_messages, send, receive, root, equal);
  }
  if (!try_scatter_by_hosts(schedule, send, receive, root, equal)) by_messages();
}

}  // namespace

Buffer gather_to_first(Schedule& schedule, const Buffer& own) {
  const Buffer all = schedule.scratch(schedule.rank() == 0 ? schedule.size() * own.size : 0);
  gather_binomial(schedule, own, blocks_in(all, own.size), 0, own.size);
  return all;
}

void gather_on_host(Schedule& schedule, const Subgroup& host, const Buffer& own,
                    const Blocks& receive, bool equal) {
  if (host.size() == 1) return schedule.copy(own, receive[0]);
  const auto by_messages = [&] {
    if (equal) return gather_binomial(schedule, own, receive, host.root, own.size);
    if (host.own != host.root) return schedule.send(host.root, own);
    for (int mate = 0; mate < host.size(); ++mate)
      mate == host.own ? schedule.copy(own, receive[mate])
                       : schedule.receive_at_most(mate, receive[mate]);
  };
  schedule.among(host, [&] {
    on_node(schedule, RAILMPI_ON_BOARD(gather), by_messages, std::optional(own), receive, host.root,
            equal);
  });
}

void scatter_on_host(Schedule& schedule, const Subgroup& host, const Blocks& send,
                     const Buffer& own) {
  if (host.size() == 1) return schedule.copy(send[0], own);
  const auto by_messages = [&] { scatter_binomial(schedule, send, own, host.root, own.size); };
  schedule.among(host, [&] {
    on_node(schedule, RAILMPI_ON_BOARD(scatter), by_messages, send, std::optional(own), host.root,
            true);
  });
}

void gather(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
            int root) {
  gather_any(schedule, send, receive, root, true);
}

void gatherv(Schedule& schedule, const std::optional<Buffer>& send, const Blocks& receive,
             int root) {
  gather_any(schedule, send, receive, root, false);
}

void scatter(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
             int root) {
  scatter_any(schedule, send, receive, root, true);
}

void scatterv(Schedule& schedule, const Blocks& send, const std::optional<Buffer>& receive,
              int root) {
  scatter_any(schedule, send, receive, root, false);
}

}  // namespace railmpi::collective
