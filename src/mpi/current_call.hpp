// Which function the program called last, for `railmpi status`.
#pragma once

#include <atomic>

#include "base/pinned.hpp"

namespace railmpi::mpi {

// By any thread. The service thread reads it at any time.
inline constinit std::atomic<const char*> latest_call = "";

// For when threads take turns.
void set_own_call(const char* name);
const char* own_call();

// Held around a function of the program's, which may make calls of its own.
class KeptCall : Pinned {
 public:
  KeptCall() : name_(own_call()) {}
  ~KeptCall() { set_own_call(name_); }

 private:
  const char* name_;
};

}  // namespace railmpi::mpi
