#include "mpi/comm/context.hpp"

#include <algorithm>
#include <utility>

#include "mpi/coll/collectives.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

using collective::Schedule;
using engine::ContextId;

constexpr collective::Claim kMostClaims = engine::kLastContext / kContextsInBatch;

}  // namespace

ContextAgreement::ContextAgreement() : Agreement(instance->context_claims, runtime().peer) {}

ContextId ContextAgreement::context() const {
  if (claim() >= kMostClaims) fail("a job can make at most {} communicators", kMostClaims);
  return claim() * kContextsInBatch;
}

void plan_maximum(Schedule& schedule, MutableBytes words, datatype::Predefined word) {
  const datatype::Reduction maximum(datatype::Operation::kMax, *named_datatype(word).type);
  const auto count = static_cast<Count>(words.size() / maximum.unit());
  if (!schedule.team().inter()) {
    return collective::allreduce(schedule, {std::nullopt, words.data(), maximum}, count);
  }
  // The first exchange brings the other group's maximum, and the second brings back ours.
  const Buffer theirs = schedule.scratch(words.size());
  collective::allreduce(schedule, {words.data(), theirs.base, maximum}, count);
  schedule.wait();
  collective::allreduce(schedule, {theirs.base, words.data(), maximum}, count);
  schedule.wait();
  schedule.combine(theirs, Buffer::of(words), Buffer::of(words));
}

void plan_merger(Schedule& schedule, Ballot& ballot) {
  plan_maximum(schedule, room_of(ballot), datatype::Predefined::kUint64T);
}

ContextId agree_on_context(const std::function<void(Ballot&)>& merge) {
  ContextAgreement agreement;
  Ballot ballot;
  do {
    ballot = agreement.ballot();
    merge(ballot);
  } while (!agreement.tally(ballot));
  return agreement.context();
}

ContextId take_context(Comm& parent) {
  // A member's failure revokes only the communicators that exist by then.
  engine().check_source({parent.team.context, parent.rank(), 0});
  if (parent.spare_context == 0) {
    parent.spare_context = agree_on_context([&](Ballot& ballot) {
      run(parent.team, [&](Schedule& schedule) { plan_merger(schedule, ballot); });
    });
  }
  const ContextId next = parent.spare_context + Comm::kContexts;
  return std::exchange(parent.spare_context, next % kContextsInBatch == 0 ? 0 : next);
}

ContextId agree_on_context(Comm& local, int leader,
                           const std::function<void(const Ballot&, Ballot&)>& swap) {
  return agree_on_context([&](Ballot& ballot) {
    run(local.team, [&](Schedule& schedule) { plan_merger(schedule, ballot); });
    if (local.rank() == leader) {
      Ballot theirs;
      swap(ballot, theirs);
      ballot.merge(theirs);
    }
    bcast({Buffer::of(room_of(ballot))}, leader, local);
  });
}

void SideChannel::send(Party to, ByteView bytes) const {
  engine::Request request;
  engine().send(request, to.peer, outgoing_, Buffer::of(bytes));
  engine().wait(request);
  engine().check(request);
}

void SideChannel::receive(Party from, MutableBytes room) const {
  engine::Request request;
  request.expect_from(from.peer);
  engine().receive(request, incoming(from), Buffer::of(room));
  engine().wait_for(request, from.peer);
  engine().check(request);
}

void SideChannel::exchange(Party with, ByteView bytes, MutableBytes room) const {
  engine::Request request;
  request.expect_from(with.peer);
  engine().receive(request, incoming(with), Buffer::of(room));
  engine::Request sent;
  engine().send(sent, with.peer, outgoing_, Buffer::of(bytes));
  engine().wait(sent);
  engine().wait_for(request, with.peer);
  engine().check(sent);
  engine().check(request);
}

// Up a binary tree and down again.
ContextId agree_on_context(const Group& group, ContextId side_context, int tag,
                           const std::function<int(engine::PeerId)>& name_of) {
  const auto member = [&](int rank) {
    return SideChannel::Party{group.peers()[rank], name_of(group.peers()[rank])};
  };
  const int rank = group_rank(group);
  const SideChannel channel(side_context, member(rank).name, tag);
  const int first_child = std::min(2 * rank + 1, group.size());
  const int end_child = std::min(first_child + 2, group.size());
  return agree_on_context([&](Ballot& ballot) {
    for (int child = first_child; child < end_child; ++child) {
      Ballot below;
      channel.receive(member(child), room_of(below));
      ballot.merge(below);
    }
    if (rank != 0) {
      const Ballot subtree = ballot;
      channel.exchange(member((rank - 1) / 2), bytes_of(subtree), room_of(ballot));
    }
    for (int child = first_child; child < end_child; ++child) {
      channel.send(member(child), bytes_of(ballot));
    }
  });
}

}  // namespace railmpi::mpi
