// Synchronisation: which targets this rank may access, and who may access it.
#pragma once

#include <atomic>

#include "mpi/rma/origin.hpp"
#include "mpi/rma/target.hpp"

namespace railmpi::mpi::window {

// The assertions that change anything.
struct Assertions {
  bool no_check = false;
  bool no_succeed = false;
};

// What this rank knows of one rank of a window.
struct Member {
  // Its right of access, apart from fences.
  enum class Hold : std::uint8_t { kNone, kAwaited, kStarted, kUnchecked, kShared, kExclusive };

  // Whether this rank can address its part, which is then at `base`.
  bool direct() const { return locks != nullptr; }
  bool locked() const { return hold >= Hold::kUnchecked; }

  std::byte* base = nullptr;
  Locks* locks = nullptr;
  Displacement size = 0;
  Displacement unit = 1;
  Hold hold = Hold::kNone;
};

// Ranks are valid, and not kProcNull.
class Epochs : NonCopyable {
 public:
  using Completeness = Origin::Completeness;

  Epochs(Comm&, std::span<Member>, Origin&, Target&);

  // The short path reads them here, where their count is stored and need not be computed.
  std::span<const Member> members() const { return members_; }
  // Throws unless the rank may be accessed now. It may wait for a lock.
  void admit(int rank) { admit(members_[rank], rank); }
  [[gnu::always_inline]] void admit(const Member& member, int rank) {
    if (member.hold < Member::Hold::kStarted) [[unlikely]] {
      admit_without_hold(rank);
    }
  }
  // After a store into another rank's part.
  void note_store() { stored_ = true; }

  void fence(Assertions);

  void post(const Group&, Assertions);
  void start(const Group&, Assertions);
  void complete();
  void wait();
  bool test();

  void lock(LockKind, int rank, Assertions);
  void unlock(int rank);
  void lock_all(Assertions);
  void unlock_all();
  // Takes any rank. False if it has done nothing, since the flush needs messages or is in error.
  [[gnu::always_inline]] bool try_flush(int rank, Completeness completeness) {
    if (static_cast<unsigned>(rank) >= members_.size()) [[unlikely]] {
      return false;
    }
    const Member& member = members_[static_cast<unsigned>(rank)];
    if (!member.direct() || !member.locked()) [[unlikely]] {
      return false;
    }
    keep_up();
    if (completeness == Completeness::kRemote) order_stores();
    return true;
  }
  void flush_by_messages(int rank, Completeness);
  void flush_all(Completeness);
  void sync();

  // Throws if an epoch is open that only a call can close.
  void require_none() const;

 private:
  enum class Fence : std::uint8_t { kClosed, kOpen, kUsed };

  [[gnu::always_inline]] void order_stores() {
    if (stored_) [[unlikely]] {
      stored_ = false;
      std::atomic_thread_fence(std::memory_order_seq_cst);
    } else {
      std::atomic_thread_fence(std::memory_order_acq_rel);
    }
  }
  // A program may spin on calls that need no messages, for something that takes some.
  [[gnu::always_inline]] void keep_up() {
    if (--calls_until_poll_ == 0) [[unlikely]] {
      poll();
    }
  }
  void poll();

  void admit_without_hold(int rank);
  void acquire(int rank, std::optional<LockRequest>);
  void release(int rank);
  void require_no_access() const;
  void leave_fence();
  bool end_exposure();
  std::vector<int> ranks_of(const Group&) const;

  Comm& comm_;
  std::span<Member> members_;
  Origin& origin_;
  Target& target_;
  // This rank, and those whose parts it can address.
  std::vector<int> neighbours_;
  int calls_until_poll_ = 1;
  bool stored_ = false;

  Fence fence_ = Fence::kClosed;
  // The ranks that are held by MPI_Win_start, or so far by MPI_Win_lock_all.
  std::vector<int> held_;
  bool started_ = false;
  std::optional<Assertions> locked_all_;
  int single_locks_ = 0;
  // How many origins the open exposure epoch has.
  std::optional<int> exposed_to_;
};

}  // namespace railmpi::mpi::window
