#include "mpi/context.hpp"

#include <algorithm>
#include <limits>

#include "mpi/collectives.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi {

using engine::ContextId;

ContextId claim_contexts(ContextId agreed) {
  constexpr ContextId kLast = std::numeric_limits<ContextId>::max() - Comm::kContexts;
  if (agreed > kLast) fail("a job can make at most {} communicators", kLast / Comm::kContexts);
  runtime->next_context = agreed + Comm::kContexts;
  return agreed;
}

ContextId highest_context(collective::Team& team, ContextId own) {
  const datatype::Reduction maximum(datatype::Operation::kMax,
                                    *named_datatype(datatype::Predefined::kUint32T).type);
  ContextId highest = 0;
  run(team, [&](collective::Schedule& schedule) {
    collective::allreduce(schedule, {&own, &highest, maximum}, 1);
  });
  return highest;
}

ContextId agree_on_context(Comm& comm) {
  ContextId highest = highest_context(comm.team, runtime->next_context);
  if (comm.inter()) highest = std::max(highest, highest_context(comm.team, highest));
  return claim_contexts(highest);
}

void SideChannel::send(engine::PeerId to, ByteView bytes) const {
  const EngineAccess engine;
  engine::Request request;
  engine->send(request, to, envelope(runtime->peer), Buffer::of(bytes));
  engine->wait(request);
}

void SideChannel::receive(engine::PeerId from, MutableBytes room) const {
  const EngineAccess engine;
  engine::Request request;
  engine->receive(request, envelope(from), Buffer::of(room));
  engine->wait(request);
}

void SideChannel::exchange(engine::PeerId with, ByteView bytes, MutableBytes room) const {
  const EngineAccess engine;
  engine::Request request;
  engine->receive(request, envelope(with), Buffer::of(room));
  send(with, bytes);
  engine->wait(request);
}

// Up a binary tree and down again.
ContextId agree_on_context(const Group& group, const SideChannel& channel) {
  const int rank = group_rank(group);
  const int first_child = std::min(2 * rank + 1, group.size());
  const int end_child = std::min(first_child + 2, group.size());
  ContextId highest = runtime->next_context;
  for (int child = first_child; child < end_child; ++child) {
    ContextId below = 0;
    channel.receive(group.peers()[child], room_of(below));
    highest = std::max(highest, below);
  }
  if (rank != 0) {
    const ContextId own = highest;
    channel.exchange(group.peers()[(rank - 1) / 2], bytes_of(own), room_of(highest));
  }
  for (int child = first_child; child < end_child; ++child) {
    channel.send(group.peers()[child], bytes_of(highest));
  }
  return claim_contexts(highest);
}

}  // namespace railmpi::mpi
