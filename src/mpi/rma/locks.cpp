#include "mpi/rma/locks.hpp"

namespace railmpi::mpi::window {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "processes share these");

EpochLock::Claim EpochLock::claim(LockRequest request) {
  if (request == LockRequest::kSharedOvertaking) {
    word_.fetch_add(weight_of(LockKind::kShared));
    return {request, 0};
  }
  word_.fetch_add(kWaiter);
  return {request, next_ticket_.fetch_add(1)};
}

bool EpochLock::try_lock(Claim claim) {
  if (claim.request == LockRequest::kSharedOvertaking) return !held(LockKind::kExclusive);
  if (turn_.load() != claim.ticket) return false;
  const LockKind kind = kind_of(claim.request);
  for (std::uint64_t word = word_.load(); (word & holders_against(kind)) == 0;) {
    if (word_.compare_exchange_weak(word, word - kWaiter + weight_of(kind))) {
      turn_.store(claim.ticket + 1);
      return true;
    }
  }
  return false;
}

bool EpochLock::held(LockKind kind) const {
  return (word_.load() & (kind == LockKind::kExclusive ? kExclusive : kSharers)) != 0;
}

}  // namespace railmpi::mpi::window
