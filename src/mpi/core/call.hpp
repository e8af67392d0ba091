// How a call takes the progress lock, and how it gives it up for a while.
#pragma once

#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

[[noreturn, gnu::cold]] void fail_not_running();

// Every entry point holds one from start to end.
class Entry : NonCopyable {
 public:
  [[gnu::always_inline]] explicit Entry(const char* name) : instance_(*instance) {
    instance_.lock.lock();
    instance_.lock.call = name;
  }
  [[gnu::always_inline]] ~Entry() { instance_.lock.unlock(); }

  [[gnu::always_inline]] void require_running() const {
    if (instance_.users == 0) [[unlikely]] {
      fail_not_running();
    }
  }

 private:
  Instance& instance_;
};

// Held around every function of the program's, which may call MPI or wait for another thread's
// call, and while a disk is waited for. Anything that the caller has no Ref to may change
// meanwhile.
class Unlocked : engine::ProgressLock::Release {
 public:
  Unlocked() : Release(instance->lock) {}
};

}  // namespace railmpi::mpi
