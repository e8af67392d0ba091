// Which function the program called last, for `railmpi status`, and how a callback interrupts it.
#pragma once

#include <atomic>

#include "base/non_copyable.hpp"
#include "engine/progress/turns.hpp"

namespace railmpi::mpi {

// By any thread. The service thread reads it at any time.
inline constinit std::atomic<const char*> latest_call = "";

// For when threads take turns.
void set_own_call(const char* name);
const char* own_call();

// Held around every function of the program's. That may make calls of its own, or wait for another
// thread's, so this thread gives up its turn: anything that it has no Ref to may change meanwhile.
class KeptCall : NonCopyable {
 public:
  KeptCall();
  ~KeptCall();

 private:
  // The name is put back once the thread has its turn again.
  struct Name : NonCopyable {
    ~Name() { set_own_call(text); }

    const char* text = own_call();
  };

  Name name_;
  engine::Turns::Pause pause_;
};

}  // namespace railmpi::mpi
