#include "mpi/current_call.hpp"

#include "mpi/runtime.hpp"

namespace railmpi::mpi {
namespace {

constinit thread_local const char* call_of_this_thread = "";

}  // namespace

void set_own_call(const char* name) {
  call_of_this_thread = name;
  latest_call.store(name, std::memory_order_relaxed);
}

// A lone caller is spared the cost of thread-local storage.
const char* own_call() {
  return one_caller ? latest_call.load(std::memory_order_relaxed) : call_of_this_thread;
}

}  // namespace railmpi::mpi
