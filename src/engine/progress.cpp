// Polling, sleeping, and carrying on while the program computes.
#include <algorithm>

#include "engine/engine.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// Each look at unfinished work wakes the service thread, which costs a busy rank time. So it looks
// seldom, unless the last look had something to do.
constexpr Duration kTendSeldom = 100ms;
constexpr Duration kTendSoon = 1ms;
constexpr int kStepsPerTending = 64;

}  // namespace

[[gnu::always_inline]] inline bool Engine::move_data() {
  bool active = shm_.has_frames();
  if (active) drain_shared_memory();
  // By index, since a poll may connect another network.
  for (std::size_t i = 0; i < connector_.active().size(); ++i) {
    active |= connector_.active()[i]->poll();
  }
  if (channels_.stalled()) [[unlikely]] {
    active |= channels_.retry();
  }
  if (!outbox_.empty()) [[unlikely]] {
    active |= outbox_.flush_all();
  }
  return active;
}

bool Engine::progress() {
  return or_end_job([this]() __attribute__((always_inline)) {
    bool active = move_data();
    if (summons_.raised()) [[unlikely]] {
      active |= loop_.dispatch_control();
      summons_.answer();
    }
    return active;
  });
}

void Engine::sleep() {
  Duration patience = shm_.arm();
  if (outbox_.waits_for_shared_memory()) patience = std::min<Duration>(patience, 1ms);
  or_end_job([&] {
    for (transport::Network* network : connector_.active()) network->arm();
    if (!progress()) loop_.dispatch(patience);
  });
}

void Engine::serve() {
  program_is_away_ = true;
  or_end_job([this] { loop_.dispatch_control(); });
  program_is_away_ = false;
}

void Engine::flush(Peer& peer) {
  outbox_.flush(peer);
  keep_tending();
}

bool Engine::has_work_under_way() const {
  return !outbox_.empty() || channels_.stalled() || !outgoing_.idle() || !incoming_.idle();
}

// MPI promises that a matched send and receive complete even if one side makes no further call.
void Engine::keep_tending() {
  if (!tend_timer_.running() && !finished_ && has_work_under_way()) tend_timer_.start(kTendSeldom);
}

void Engine::tend() {
  int steps = 0;
  while (steps < kStepsPerTending && move_data()) ++steps;
  if (!has_work_under_way()) return;
  tend_timer_.start(steps > 0 && program_is_away_ ? kTendSoon : kTendSeldom);
}

}  // namespace railmpi::engine
