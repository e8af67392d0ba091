#pragma once

#include <csignal>
#include <functional>
#include <thread>

#include "base/pinned.hpp"

namespace railmpi {

// A thread that is started meanwhile, as by a library, inherits this.
class BlockedSignals : Pinned {
 public:
  BlockedSignals();
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

// Starts a thread with every signal blocked, so that the program's handlers run only on threads of
// its own. `name` has at most 15 characters.
std::thread start_background_thread(const char* name, std::function<void()> body);

}  // namespace railmpi
