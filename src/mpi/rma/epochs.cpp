#include "mpi/rma/epochs.hpp"

#include "mpi/coll/collectives.hpp"

namespace railmpi::mpi::window {
namespace {

using Hold = Member::Hold;
using WantsAnyRank = engine::WantsOnly<engine::Want::Kind::kAnyRank>;

constexpr int kCallsPerPoll = 64;

void require_sync(bool holds, std::string_view fault) {
  if (!holds) fail(ErrorClass::kRmaSync, "{}", fault);
}

[[noreturn]] void fail_not_locked(int rank) {
  fail(ErrorClass::kRmaSync, "the window is not locked at rank {}", rank);
}

std::optional<LockRequest> unless_unchecked(Assertions assertions, LockRequest claim) {
  return assertions.no_check ? std::nullopt : std::optional(claim);
}

}  // namespace

Epochs::Epochs(Comm& comm, std::span<Member> members, Origin& origin, Target& target)
    : comm_(comm), members_(members), origin_(origin), target_(target) {
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (members[rank].direct() || rank == comm.rank()) neighbours_.push_back(rank);
  }
}

void Epochs::admit_without_hold(int rank) {
  Member& member = members_[rank];
  if (member.hold == Hold::kAwaited) {
    // Another thread is asking for the lock.
    engine().wait_until([&] { return member.hold != Hold::kAwaited; });
  } else if (locked_all_) {
    held_.push_back(rank);
    acquire(rank, unless_unchecked(*locked_all_, LockRequest::kSharedOvertaking));
  } else if (fence_ != Fence::kClosed) {
    fence_ = Fence::kUsed;
  } else {
    fail(ErrorClass::kRmaSync, "no fence, MPI_Win_start or lock gives access to rank {}", rank);
  }
}

void Epochs::fence(Assertions assertions) {
  require_no_access();
  require_sync(!exposed_to_, "the epoch of MPI_Win_post is still open");
  origin_.settle_all(Completeness::kRemote);
  order_stores();
  barrier(comm_);
  fence_ = assertions.no_succeed ? Fence::kClosed : Fence::kOpen;
  origin_.report_errors();
}

void Epochs::post(const Group& group, Assertions assertions) {
  require_sync(!exposed_to_, "the epoch of an earlier MPI_Win_post is still open");
  const std::vector<int> ranks = ranks_of(group);
  exposed_to_ = group.size();
  if (assertions.no_check) return;
  for (const int rank : ranks) origin_.tell(rank, Verb::kPost);
}

void Epochs::start(const Group& group, Assertions assertions) {
  require_no_access();
  std::vector<int> ranks = ranks_of(group);
  leave_fence();
  for (const int rank : assertions.no_check ? std::span<int>() : std::span(ranks)) {
    engine().wait_for_source(
        comm_.incoming(rank, 0), [&] { return target_.posted.erase(rank) != 0; }, WantsAnyRank());
  }
  started_ = true;
  for (const int rank : ranks) members_[rank].hold = Hold::kStarted;
  held_ = std::move(ranks);
}

void Epochs::complete() {
  require_sync(started_, "MPI_Win_start has not been called");
  // Commands that have no answer are carried out before the one that ends the epoch.
  origin_.settle_all(origin_.may_be_refused() ? Completeness::kRemote : Completeness::kLocal);
  order_stores();
  for (const int rank : std::exchange(held_, {})) {
    members_[rank].hold = Hold::kNone;
    origin_.tell(rank, Verb::kComplete);
  }
  started_ = false;
  origin_.report_errors();
}

void Epochs::wait() {
  require_sync(exposed_to_.has_value(), "MPI_Win_post has not been called");
  engine().wait_for_source(
      comm_.incoming(kAnySource, 0), [&] { return end_exposure(); }, WantsAnyRank());
}

bool Epochs::test() {
  require_sync(exposed_to_.has_value(), "MPI_Win_post has not been called");
  engine().poll();
  if (end_exposure()) return true;
  engine().check_source(comm_.incoming(kAnySource, 0));
  return false;
}

bool Epochs::end_exposure() {
  if (target_.completed < exposed_to_.value_or(0)) return false;
  target_.completed -= std::exchange(exposed_to_, std::nullopt).value_or(0);
  return true;
}

void Epochs::lock(LockKind kind, int rank, Assertions assertions) {
  if (single_locks_ == 0) require_no_access();
  if (members_[rank].hold != Hold::kNone) {
    fail(ErrorClass::kRmaSync, "the window is already locked at rank {}", rank);
  }
  leave_fence();
  ++single_locks_;
  const LockRequest claim =
      kind == LockKind::kExclusive ? LockRequest::kExclusive : LockRequest::kShared;
  try {
    acquire(rank, unless_unchecked(assertions, claim));
  } catch (const Error&) {
    --single_locks_;
    throw;
  }
}

void Epochs::unlock(int rank) {
  require_sync(!locked_all_, "the window was locked by MPI_Win_lock_all");
  if (!members_[rank].locked()) fail_not_locked(rank);
  if (!members_[rank].direct()) origin_.settle(rank, Completeness::kRemote);
  order_stores();
  release(rank);
  --single_locks_;
  keep_up();
  origin_.report_errors();
}

// The program may load and store in its neighbours' parts at once. Others are locked on first use.
void Epochs::lock_all(Assertions assertions) {
  require_no_access();
  leave_fence();
  locked_all_ = assertions;
  held_ = neighbours_;
  for (const int rank : neighbours_)
    acquire(rank, unless_unchecked(assertions, LockRequest::kShared));
}

void Epochs::unlock_all() {
  require_sync(locked_all_.has_value(), "MPI_Win_lock_all has not been called");
  origin_.settle_all(Completeness::kRemote);
  order_stores();
  for (const int rank : std::exchange(held_, {})) release(rank);
  locked_all_.reset();
  keep_up();
  origin_.report_errors();
}

void Epochs::acquire(int rank, std::optional<LockRequest> claim) {
  Member& member = members_[rank];
  if (!claim) {
    member.hold = Hold::kUnchecked;
    return;
  }
  const LockKind kind = kind_of(*claim);
  if (!member.direct() || !member.locks->try_lock(kind, false)) {
    member.hold = Hold::kAwaited;
    try {
      origin_.lock(rank, *claim);
    } catch (const Error&) {
      member.hold = Hold::kNone;
      throw;
    }
  }
  member.hold = kind == LockKind::kExclusive ? Hold::kExclusive : Hold::kShared;
}

void Epochs::release(int rank) {
  Member& member = members_[rank];
  const Hold hold = std::exchange(member.hold, Hold::kNone);
  if (hold == Hold::kUnchecked || hold == Hold::kNone) return;
  const LockRequest claim =
      hold == Hold::kExclusive ? LockRequest::kExclusive : LockRequest::kShared;
  if (!member.direct()) {
    origin_.tell(rank, Verb::kUnlock, claim);
  } else if (member.locks->unlock(kind_of(claim))) {
    origin_.tell(rank, Verb::kServeQueue);
  }
}

void Epochs::flush_by_messages(int rank, Completeness completeness) {
  if (!members_[rank].locked() && !locked_all_) fail_not_locked(rank);
  origin_.settle(rank, completeness);
  keep_up();
  origin_.report_errors();
}

void Epochs::flush_all(Completeness completeness) {
  require_sync(locked_all_ || single_locks_ != 0, "the window is not locked at any rank");
  origin_.settle_all(completeness);
  if (completeness == Completeness::kRemote) order_stores();
  keep_up();
  origin_.report_errors();
}

void Epochs::sync() {
  keep_up();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

// Where others reach this rank only by messages, they wait for every poll.
void Epochs::poll() {
  calls_until_poll_ = neighbours_.size() == members_.size() ? kCallsPerPoll : 1;
  engine().poll();
}

void Epochs::require_none() const {
  require_no_access();
  require_sync(!exposed_to_, "the epoch of MPI_Win_post is still open");
  require_sync(fence_ != Fence::kUsed, "operations since the last fence still need a fence");
}

void Epochs::require_no_access() const {
  require_sync(!started_, "the epoch of MPI_Win_start is still open");
  require_sync(!locked_all_, "the epoch of MPI_Win_lock_all is still open");
  require_sync(single_locks_ == 0, "the epoch of MPI_Win_lock is still open");
}

// A fence opens an epoch only if operations follow it.
void Epochs::leave_fence() {
  require_sync(fence_ != Fence::kUsed, "operations since the last fence still need a fence");
  fence_ = Fence::kClosed;
}

std::vector<int> Epochs::ranks_of(const Group& group) const {
  std::vector<int> ranks(group.size());
  for (int index = 0; index < group.size(); ++index) {
    ranks[index] = comm_.local().rank_of(group.peers()[index]);
    if (ranks[index] == kUndefined) {
      fail(ErrorClass::kGroup, "rank {} of the group is not in the window", index);
    }
  }
  return ranks;
}

}  // namespace railmpi::mpi::window
