#include "mpi/context.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "mpi/collectives.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi {
namespace {

using collective::Schedule;
using engine::ContextId;

constexpr std::uint32_t kFirstClaim = kStrangersContext / Comm::kContexts + 1;
// Stands for all that are too high, so that the members agree on failing too.
constexpr std::uint32_t kExhausted = std::numeric_limits<ContextId>::max() / Comm::kContexts;

// What this process has claimed. An agreement never tries below its first claim, so older claims
// than the oldest agreement's are forgotten.
class Claims {
 public:
  std::uint32_t open() {
    const std::uint32_t first = next_;
    take(first);
    first_claims_.insert(first);
    return first;
  }
  void close(std::uint32_t first) {
    first_claims_.erase(first_claims_.find(first));
    // What lies below an agreement that is yet to start is below `next_` now.
    const std::uint32_t oldest = first_claims_.empty() ? next_ : *first_claims_.begin();
    recent_.erase(recent_.begin(), recent_.lower_bound(oldest));
  }
  bool take(std::uint32_t claim) {
    next_ = std::min(std::max(next_, claim + 1), kExhausted);
    return claim == kExhausted || recent_.insert(claim).second;
  }
  std::uint32_t open_count() const { return static_cast<std::uint32_t>(first_claims_.size()); }

 private:
  std::uint32_t next_ = kFirstClaim;
  std::set<std::uint32_t> recent_;
  std::multiset<std::uint32_t> first_claims_;
};

Claims& claims() {
  static Lasting<Claims> claims;
  return *claims;
}

std::uint32_t scramble(std::uint32_t high, std::uint32_t low) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t once = (std::uint64_t{high} << 32 | low) * kGoldenRatio;
  return static_cast<std::uint32_t>((once ^ once >> 32) * kGoldenRatio >> 32);
}

}  // namespace

void Ballot::merge(const Ballot& other) {
  highest_claim = std::max(highest_claim, other.highest_claim);
  inverse_of_lowest_claim = std::max(inverse_of_lowest_claim, other.inverse_of_lowest_claim);
  crowd = std::max(crowd, other.crowd);
  salt = std::max(salt, other.salt);
}

Agreement::Agreement() : first_claim_(claims().open()), claim_(first_claim_) {}

Agreement::~Agreement() { claims().close(first_claim_); }

Ballot Agreement::ballot() const {
  return {claim_, ~claim_, claims().open_count(), scramble(runtime->peer, first_claim_)};
}

bool Agreement::tally(const Ballot& all) {
  if (all.highest_claim == ~all.inverse_of_lowest_claim && claim_ != 0) return true;
  if (!first_round_) first_round_ = all;
  // An agreement that has no rival takes the highest claim. Rivals spread out, ever more widely.
  const std::uint64_t spread = (2 * std::uint64_t{all.crowd} - 1) << std::min(retries_, 24);
  const std::uint64_t offset = scramble(first_round_->salt, retries_++) % spread;
  const auto wanted = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(first_round_->highest_claim + offset, kExhausted));
  claim_ = wanted == first_claim_ || claims().take(wanted) ? wanted : 0;
  return false;
}

ContextId Agreement::context() const {
  if (claim_ == kExhausted) fail("a job can make at most {} communicators", kExhausted);
  return claim_ * Comm::kContexts;
}

void plan_maximum(Schedule& schedule, MutableBytes words) {
  const datatype::Reduction maximum(datatype::Operation::kMax,
                                    *named_datatype(datatype::Predefined::kUint32T).type);
  const auto count = static_cast<Count>(words.size() / sizeof(std::uint32_t));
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

ContextId agree_on_context(const std::function<void(Ballot&)>& merge) {
  Agreement agreement;
  Ballot ballot;
  do {
    ballot = agreement.ballot();
    merge(ballot);
  } while (!agreement.tally(ballot));
  return agreement.context();
}

ContextId agree_on_context(Comm& comm) {
  return agree_on_context([&](Ballot& ballot) {
    run(comm.team, [&](Schedule& schedule) { plan_maximum(schedule, room_of(ballot)); });
  });
}

ContextId agree_on_context(Comm& local, int leader,
                           const std::function<void(const Ballot&, Ballot&)>& swap) {
  return agree_on_context([&](Ballot& ballot) {
    run(local.team, [&](Schedule& schedule) { plan_maximum(schedule, room_of(ballot)); });
    if (local.rank() == leader) {
      Ballot theirs;
      swap(ballot, theirs);
      ballot.merge(theirs);
    }
    bcast({Buffer::of(room_of(ballot))}, leader, local);
  });
}

void SideChannel::send(Party to, ByteView bytes) const {
  const EngineAccess engine;
  engine::Request request;
  engine->send(request, to.peer, outgoing_, Buffer::of(bytes));
  engine->wait(request);
}

void SideChannel::receive(Party from, MutableBytes room) const {
  const EngineAccess engine;
  engine::Request request;
  engine->receive(request, incoming(from), Buffer::of(room));
  engine->wait(request);
}

void SideChannel::exchange(Party with, ByteView bytes, MutableBytes room) const {
  const EngineAccess engine;
  engine::Request request;
  engine->receive(request, incoming(with), Buffer::of(room));
  send(with, bytes);
  engine->wait(request);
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
