#include "mpi/new_comm.hpp"

#include <algorithm>
#include <exception>

#include "mpi/collectives.hpp"
#include "mpi/context.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi {
namespace {

using engine::ContextId;
using engine::PeerId;

struct Choice {
  int color;
  int key;
  ContextId next_context;
};

// What every member chose, by rank, and the context that they thereby agreed on.
struct Poll {
  std::vector<Choice> local;
  std::vector<Choice> remote;
  ContextId context = 0;
};

std::vector<Choice> gather_choices(collective::Team& team, const Choice& own) {
  std::vector<Choice> all(team.partners());
  const collective::Blocks blocks(all.data(), sizeof own,
                                  *named_datatype(datatype::Predefined::kByte).type);
  run(team, [&](collective::Schedule& schedule) {
    collective::allgather(schedule, Buffer::of(bytes_of(own)), blocks);
  });
  return all;
}

Poll poll_members(Comm& comm, int color, int key) {
  const Choice own{color, key, runtime->next_context};
  Poll poll;
  if (comm.inter()) poll.remote = gather_choices(comm.team, own);
  collective::Team own_group = comm.team;
  own_group.remote = nullptr;
  poll.local = gather_choices(own_group, own);
  comm.team.sequence = own_group.sequence;
  for (const auto* side : {&poll.local, &poll.remote}) {
    for (const Choice& choice : *side) poll.context = std::max(poll.context, choice.next_context);
  }
  claim_contexts(poll.context);
  return poll;
}

// Those of one color, in the order of their keys.
Ref<Group> subgroup(const Group& group, const std::vector<Choice>& choices, int color) {
  std::vector<int> ranks;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (choices[rank].color == color) ranks.push_back(rank);
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](int left, int right) { return choices[left].key < choices[right].key; });
  return group_incl(group, ranks);
}

void require_subgroup(const Comm& comm, const Group& group) {
  for (int rank = 0; rank < group.size(); ++rank) {
    if (comm.local().rank_of(group.peers()[rank]) == kUndefined) {
      fail(ErrorClass::kGroup, "rank {} of the group is not in the communicator", rank);
    }
  }
}

bool splits_by_host(std::optional<SplitType> type, const Info* hints) {
  if (type == SplitType::kHwGuided || type == SplitType::kResourceGuided) {
    return hints != nullptr && info_get(*hints, "mpi_hw_resource_type") == "mpi_shared_memory";
  }
  return type == SplitType::kShared;
}

// What a leader learns of the other group. A size of zero means that it failed.
struct Introduction {
  int size = 0;
  ContextId next_context = 0;
};

std::vector<PeerId> meet_other_leader(const Group& local, const Comm& bridge, int remote_leader,
                                      int tag, Introduction& news) {
  if (remote_leader < 0 || remote_leader >= bridge.partners()) {
    fail(ErrorClass::kRank, "remote_leader is {}, but peer_comm has {} ranks", remote_leader,
         bridge.partners());
  }
  if (tag < 0) fail(ErrorClass::kTag, "tag is {}, which is negative", tag);
  const PeerId leader = bridge.peer(remote_leader);
  if (local.rank_of(leader) != kUndefined) {
    fail(ErrorClass::kRank, "remote_leader is {}, which is in the local group", remote_leader);
  }
  const SideChannel channel(bridge.side_context(), tag);
  const Introduction own{local.size(), news.next_context};
  Introduction other;
  channel.exchange(leader, bytes_of(own), room_of(other));

  std::vector<PeerId> ours(local.size());
  for (int rank = 0; rank < local.size(); ++rank) ours[rank] = local.peers()[rank];
  std::vector<PeerId> theirs(other.size);
  channel.exchange(leader, std::as_bytes(std::span(ours)),
                   std::as_writable_bytes(std::span(theirs)));
  news = {other.size, std::max(own.next_context, other.next_context)};
  return theirs;
}

}  // namespace

Ref<Comm> comm_dup(Comm& comm) {
  Ref<Comm> copy = make<Comm>(Ref(comm.local()), comm.inter() ? Ref(comm.remote()) : Ref<Group>(),
                              agree_on_context(comm), *comm.errhandler);
  copy->cartesian = comm.cartesian;
  copy->copy_attributes_from(comm);
  return copy;
}

Ref<Comm> comm_dup_with_info(Comm& comm, const Info* /*hints*/) { return comm_dup(comm); }

Ref<Comm> comm_split(Comm& comm, int color, int key) {
  if (color < 0 && color != kUndefined) {
    fail(ErrorClass::kArg, "color is {}, which is negative and not MPI_UNDEFINED", color);
  }
  const Poll poll = poll_members(comm, color, key);
  if (color == kUndefined) return {};
  Ref<Group> remote;
  if (comm.inter()) {
    remote = subgroup(comm.remote(), poll.remote, color);
    if (remote->size() == 0) return {};
  }
  return make<Comm>(subgroup(comm.local(), poll.local, color), remote, poll.context,
                    *comm.errhandler);
}

Ref<Comm> comm_split_type(Comm& comm, std::optional<SplitType> type, int key, const Info* hints) {
  const EngineAccess engine;
  return comm_split(comm, splits_by_host(type, hints) ? engine->host_of(runtime->peer) : kUndefined,
                    key);
}

Ref<Comm> comm_create(Comm& comm, Group& group) {
  require_subgroup(comm, group);
  const int rank = group_rank(group);
  if (comm.inter()) return comm_split(comm, rank == kUndefined ? kUndefined : 0, rank);
  const ContextId context = agree_on_context(comm);
  if (rank == kUndefined) return {};
  return make<Comm>(Ref(group), Ref<Group>(), context, *comm.errhandler);
}

Ref<Comm> comm_create_group(Comm& comm, Group& group, int tag) {
  comm.require_intra();
  require_subgroup(comm, group);
  if (group_rank(group) == kUndefined) return {};
  const ContextId context = agree_on_context(group, SideChannel(comm.side_context(), tag));
  return make<Comm>(Ref(group), Ref<Group>(), context, *comm.errhandler);
}

Ref<Comm> intercomm_create(Comm& local, int leader, const std::function<Comm&()>& bridge,
                           int remote_leader, int tag) {
  local.require_intra();
  if (leader < 0 || leader >= local.size()) {
    fail(ErrorClass::kRank, "local_leader is {}, but local_comm has {} ranks", leader,
         local.size());
  }
  Introduction news{.next_context = highest_context(local.team, runtime->next_context)};
  std::vector<PeerId> peers;
  // A leader whose arguments are wrong still tells its group, which would otherwise wait for ever.
  std::exception_ptr failure;
  try {
    if (local.rank() == leader) {
      peers = meet_other_leader(local.local(), bridge(), remote_leader, tag, news);
    }
  } catch (const Error&) {
    failure = std::current_exception();
  }
  bcast({Buffer::of(room_of(news))}, leader, local);
  if (failure) std::rethrow_exception(failure);
  if (news.size == 0)
    fail(ErrorClass::kArg, "the arguments of the leader, rank {}, are wrong", leader);
  peers.resize(news.size);
  bcast({Buffer::of(std::as_writable_bytes(std::span(peers)))}, leader, local);

  const Ref<Group> remote = group_of(std::move(peers));
  if (const int shared = group_intersection(*remote, local.local())->size(); shared != 0) {
    fail(ErrorClass::kComm, "the two groups have {} members in common", shared);
  }
  return make<Comm>(Ref(local.local()), remote, claim_contexts(news.next_context),
                    *local.errhandler);
}

Ref<Comm> intercomm_merge(Comm& comm, bool high) {
  const Group& remote = comm.remote();
  const Group& local = comm.local();
  const Poll poll = poll_members(comm, 0, high ? 1 : 0);
  const bool local_first = std::pair(poll.local.front().key, local.peers()[0]) <
                           std::pair(poll.remote.front().key, remote.peers()[0]);
  return make<Comm>(local_first ? group_union(local, remote) : group_union(remote, local),
                    Ref<Group>(), poll.context, *comm.errhandler);
}

}  // namespace railmpi::mpi
