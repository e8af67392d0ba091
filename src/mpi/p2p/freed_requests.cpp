#include "mpi/p2p/freed_requests.hpp"

#include "mpi/core/runtime.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {
namespace {

// More than one, so that the sweep gains on a program that frees requests and never polls.
constexpr std::size_t kMissesPerSweep = 4;

}  // namespace

void FreedRequests::add(Request& request) {
  running_.push_back(&request);
  advance();
}

void FreedRequests::forget_all() {
  sweep_all();
  running_.clear();
  engine().detach(*this);
}

bool FreedRequests::advance() {
  const bool any = sweep(kMissesPerSweep);
  if (!running_.empty()) engine().attach(*this);
  return any;
}

bool FreedRequests::sweep(std::size_t most_misses) {
  // An activity may free requests of its own as it goes.
  if (std::exchange(sweeping_, true)) return false;
  bool any = false;
  for (std::size_t misses = 0; misses < std::min(most_misses, running_.size());) {
    Request& request = *running_.front();
    running_.pop_front();
    if (request.done()) {
      instance->requests.give_back(request);
      any = true;
    } else {
      running_.push_back(&request);
      ++misses;
    }
  }
  sweeping_ = false;
  return any;
}

}  // namespace railmpi::mpi
