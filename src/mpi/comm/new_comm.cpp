#include "mpi/comm/new_comm.hpp"

#include <algorithm>
#include <exception>
#include <numeric>

#include "mpi/coll/collective_request.hpp"
#include "mpi/coll/collectives.hpp"
#include "mpi/comm/context.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

using engine::ContextId;
using engine::Identity;
using engine::PeerId;

// Settles the context of a duplicate that the program already holds.
class Duplication final : public CollectiveActivity {
 public:
  explicit Duplication(Comm& original)
      : CollectiveActivity(false), copy_(make<Comm>(original, agreement_.context())) {
    const auto plan = [&](collective::Schedule& round) { plan_merger(round, ballot_); };
    schedule().plan(original.team, plan, Manner::kNonblocking);
  }

  const Ref<Comm>& copy() const { return copy_; }

  void conclude(bool watches) override {
    schedule().check();
    copy_->move_to_context(agreement_.context());
    CollectiveActivity::conclude(watches);
  }

 private:
  bool wants_another_run() override {
    if (agreement_.tally(ballot_)) return false;
    ballot_ = agreement_.ballot();
    return true;
  }

  ContextAgreement agreement_;
  Ballot ballot_ = agreement_.ballot();
  Ref<Comm> copy_;
};

class UnbornComm final : public ErrorOwner {
 public:
  explicit UnbornComm(Errhandler& errhandler) : ErrorOwner(Comm::kSpecies, errhandler) {}
};

struct Choice {
  int color;
  int key;
};

// What every member chose, by rank.
struct Poll {
  std::vector<Choice> local;
  std::vector<Choice> remote;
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

Poll poll_members(Comm& comm, const Choice& own) {
  if (!comm.inter()) return {gather_choices(comm.team, own), {}};
  Poll poll{{}, gather_choices(comm.team, own)};
  collective::Team own_group = comm.team;
  own_group.remote = nullptr;
  poll.local = gather_choices(own_group, own);
  comm.team.sequence = own_group.sequence;
  return poll;
}

// Those of one color, in the order of their keys.
Ref<Group> subgroup(const Group& group, const std::vector<Choice>& choices, int color,
                    const std::function<bool(PeerId)>& within_reach) {
  std::vector<std::uint32_t> ranks;
  ranks.reserve(std::ranges::count(choices, color, &Choice::color));
  for (int rank = 0; rank < group.size(); ++rank) {
    if (choices[rank].color == color && within_reach(group.peers()[rank])) ranks.push_back(rank);
  }
  std::ranges::sort(ranks, {}, [&](auto rank) { return std::pair(choices[rank].key, rank); });
  return group_of_ranks(group, std::move(ranks));
}

void require_subgroup(const Comm& comm, const Group& group) {
  if (&group == &comm.local()) return;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (comm.local().rank_of(group.peers()[rank]) == kUndefined) {
      fail(ErrorClass::kGroup, "rank {} of the group is not in the communicator", rank);
    }
  }
}

// One of the parent's own group shares what the parent knows of its members' hosts.
Ref<Comm> child_of(Comm& parent, Group& group, ContextId context) {
  if (&group != &parent.local())
    return make<Comm>(Ref(group), Ref<Group>(), context, *parent.errhandler);
  Ref<Comm> made = make<Comm>(parent, context);
  made->topology = nullptr;
  return made;
}

bool handles_comms(const Errhandler& errhandler) {
  return errhandler.action != Errhandler::Action::kCall ||
         errhandler.callback.owner_kind == HandleKind::kComm;
}

// What a process is called among those that share no communicator. Each job's ranks take a range at
// a place of its own.
int name_of_process(PeerId peer) {
  const PeerName name = identity_of(peer).name;
  return static_cast<int>((name.job * 0x9e3779b1U + name.rank) & 0x7fffffff);
}

// Only calls that threads make at the same time need different tags. This is FNV-1a.
int tag_for(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x01000193;
  return static_cast<int>(hash >> 1);
}

// How one leader reaches the other.
struct LeaderChannel {
  SideChannel channel;
  SideChannel::Party other;
};

LeaderChannel open_leader_channel(const Group& local, const engine::PeerList& others,
                                  int remote_leader, const SideChannel& channel,
                                  const std::function<int(PeerId)>& name_of) {
  if (remote_leader < 0 || remote_leader >= others.size()) {
    fail(ErrorClass::kRank, "remote_leader is {}, but its group has {} ranks", remote_leader,
         others.size());
  }
  const PeerId leader = others[remote_leader];
  if (local.rank_of(leader) != kUndefined) {
    fail(ErrorClass::kRank, "remote_leader is {}, which is in the local group", remote_leader);
  }
  return {channel, {leader, name_of(leader)}};
}

std::vector<Identity> swap_groups(const Group& local, const LeaderChannel& leader_channel) {
  int size = 0;
  leader_channel.channel.exchange(leader_channel.other, bytes_of(local.size()), room_of(size));
  const std::vector<Identity> ours = identities_of(local);
  std::vector<Identity> theirs(size);
  leader_channel.channel.exchange(leader_channel.other, std::as_bytes(std::span(ours)),
                                  std::as_writable_bytes(std::span(theirs)));
  return theirs;
}

// Gives every rank the group of the leader's `members`.
Ref<Group> share_group(Comm& local, int leader, std::vector<Identity> members) {
  std::size_t size = members.size();
  bcast({Buffer::of(room_of(size))}, leader, local);
  members.resize(size);
  bcast({Buffer::of(std::as_writable_bytes(std::span(members)))}, leader, local);
  Ref<Group> group = group_known_as(members);
  if (size != 0) group->session = local.local().session;
  return group;
}

// Only the leader calls `open`.
Ref<Comm> join_groups(Comm& local, int leader, const std::function<LeaderChannel()>& open) {
  if (leader < 0 || leader >= local.size()) {
    fail(ErrorClass::kRank, "local_leader is {}, but the local group has {} ranks", leader,
         local.size());
  }
  std::optional<LeaderChannel> leader_channel;
  // A leader whose arguments are wrong still tells its group, which would otherwise wait for ever.
  std::exception_ptr failure;
  try {
    if (local.rank() == leader) leader_channel = open();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  const Ref<Group> remote = share_group(
      local, leader,
      leader_channel ? swap_groups(local.local(), *leader_channel) : std::vector<Identity>());
  if (failure) std::rethrow_exception(failure);
  if (remote->size() == 0) {
    fail(ErrorClass::kArg, "the arguments of the leader, rank {}, are wrong", leader);
  }
  if (const int shared = group_intersection(*remote, local.local())->size(); shared != 0) {
    fail(ErrorClass::kComm, "the two groups have {} members in common", shared);
  }
  const ContextId context =
      agree_on_context(local, leader, [&](const Ballot& ours, Ballot& theirs) {
        leader_channel->channel.exchange(leader_channel->other, bytes_of(ours), room_of(theirs));
      });
  return make<Comm>(Ref(local.local()), remote, context, *local.errhandler);
}

// Breaks a tie between two groups, the same way at every member.
bool leads(const Group& one, const Group& other) {
  return identity_of(one.peers()[0]) < identity_of(other.peers()[0]);
}

}  // namespace

Ref<Comm> comm_dup(Comm& comm) {
  Ref<Comm> copy = make<Comm>(comm, take_context(comm));
  copy->copy_attributes_from(comm);
  return copy;
}

Ref<Comm> comm_dup_with_info(Comm& comm, const Info* hints) {
  return hinted(comm_dup(comm), hints);
}

std::pair<Ref<Comm>, Request&> comm_idup(Comm& comm, const Info* hints) {
  auto duplication = std::make_unique<Duplication>(comm);
  const Ref<Comm> copy = hinted(duplication->copy(), hints);
  Request& request = started_request(&comm, std::move(duplication));
  try {
    copy->copy_attributes_from(comm);
  } catch (...) {
    // The others still need this process's ballots.
    request_free(request);
    throw;
  }
  return {copy, request};
}

Ref<Comm> comm_split(Comm& comm, int color, int key) {
  // A negative colour, as from a hash, is one like any other in MPICH.
  return split_among(comm, color, key, [](PeerId) { return true; });
}

Ref<Comm> split_among(Comm& comm, int color, int key,
                      const std::function<bool(PeerId)>& within_reach) {
  const Poll poll = poll_members(comm, {color, key});
  const ContextId context = take_context(comm);
  if (color == kUndefined) return {};
  Ref<Group> remote;
  if (comm.inter()) {
    remote = subgroup(comm.remote(), poll.remote, color, within_reach);
    if (remote->size() == 0) return {};
  }
  return make<Comm>(subgroup(comm.local(), poll.local, color, within_reach), remote, context,
                    *comm.errhandler);
}

Ref<Comm> comm_create(Comm& comm, Group& group) {
  require_subgroup(comm, group);
  const int rank = group_rank(group);
  if (comm.inter()) return comm_split(comm, rank == kUndefined ? kUndefined : 0, rank);
  const ContextId context = take_context(comm);
  if (rank == kUndefined) return {};
  return child_of(comm, group, context);
}

Ref<Comm> first_ranks_of(Comm& comm, int size) {
  if (size == comm.size()) return comm_create(comm, comm.local());
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return comm_create(comm, *group_incl(comm.local(), ranks));
}

Ref<Comm> comm_create_group(Comm& comm, Group& group, int tag) {
  comm.require_intra();
  require_subgroup(comm, group);
  if (group_rank(group) == kUndefined) return {};
  const ContextId context = agree_on_context(
      group, comm.side_context(), tag, [&](PeerId peer) { return comm.local().rank_of(peer); });
  return child_of(comm, group, context);
}

Ref<Comm> comm_create_from_group(Group& group, std::string_view tag, const Info* hints,
                                 Errhandler& errhandler) {
  if (!handles_comms(errhandler)) {
    fail(ErrorClass::kErrhandler, "errhandler was not made for communicators");
  }
  if (group.size() == 0) return {};
  if (group_rank(group) == kUndefined) fail(ErrorClass::kGroup, "this process is not in the group");
  const ContextId context =
      agree_on_context(group, kCommlessContext, tag_for(tag), name_of_process);
  return hinted(make<Comm>(Ref(group), Ref<Group>(), context, errhandler), hints);
}

Ref<Comm> intercomm_create(Comm& local, int leader, const std::function<Comm&()>& bridge,
                           int remote_leader, int tag) {
  local.require_intra();
  return join_groups(local, leader, [&] {
    const Comm& common = bridge();
    if (tag < 0) fail(ErrorClass::kTag, "tag is {}, which is negative", tag);
    const Group& others = common.inter() ? common.remote() : common.local();
    return open_leader_channel(local.local(), others.peers(), remote_leader,
                               {common.side_context(), common.rank(), tag},
                               [&](PeerId) { return remote_leader; });
  });
}

Ref<Comm> intercomm_create_from_groups(Group& local, int leader, const Group* remote,
                                       int remote_leader, std::string_view tag, const Info* hints,
                                       Errhandler& errhandler) {
  if (local.size() == 0 || (remote != nullptr && remote->size() == 0)) return {};
  const Ref<Comm> own = comm_create_from_group(local, tag, nullptr, errhandler);
  const auto open = [&] {
    if (remote == nullptr) fail(ErrorClass::kGroup, "remote_group is not a group");
    return open_leader_channel(local, remote->peers(), remote_leader,
                               {kCommlessContext, name_of_process(runtime().peer), tag_for(tag)},
                               name_of_process);
  };
  return hinted(join_groups(*own, leader, open), hints);
}

Ref<Comm> intercomm_merge(Comm& comm, bool high) {
  const Group& remote = comm.remote();
  const Group& local = comm.local();
  const Poll poll = poll_members(comm, {0, high ? 1 : 0});
  const int ours = poll.local.front().key;
  const int theirs = poll.remote.front().key;
  const bool local_first = ours == theirs ? leads(local, remote) : ours < theirs;
  return make<Comm>(local_first ? group_union(local, remote) : group_union(remote, local),
                    Ref<Group>(), take_context(comm), *comm.errhandler);
}

Ref<Comm> hinted(Ref<Comm> comm, const Info* hints) {
  if (comm) comm_set_info(*comm, hints);
  return comm;
}

Ref<ErrorOwner> unborn_comm(Errhandler* errhandler) {
  if (errhandler == nullptr || !handles_comms(*errhandler)) return {};
  return Ref<ErrorOwner>(*make<UnbornComm>(*errhandler));
}

}  // namespace railmpi::mpi
