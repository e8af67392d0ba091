// How a call takes the progress lock, and how it gives it up for a while.
#pragma once

#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

[[noreturn, gnu::cold]] void fail_not_running();

template <Locking Lock = Locking::kLocked>
[[gnu::always_inline]] inline void require_running() {
  const std::size_t users = Lock == Locking::kLocked
                                ? instance->users
                                : std::atomic_ref(instance->users).load(std::memory_order_relaxed);
  if (users == 0) [[unlikely]] {
    fail_not_running();
  }
}

// An entry point holds one from start to end. To load the pointer again at the end costs the
// short path less than to keep it in a register.
class Entry : NonCopyable {
 public:
  [[gnu::always_inline]] explicit Entry(const char* name) {
    instance->lock.lock();
    instance->lock.call = name;
  }
  [[gnu::always_inline]] ~Entry() { instance->lock.unlock(); }
};

// Held around every function of the program's, which may call MPI or wait for another thread's
// call, and while a disk is waited for. Anything that the caller has no Ref to may change
// meanwhile.
class Unlocked : engine::ProgressLock::Release {
 public:
  Unlocked() : Release(instance->lock) {}
};

}  // namespace railmpi::mpi
