// Polling, sleeping, and carrying on while the program computes.
#include <algorithm>

#include "engine/engine.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// Each look at unfinished work wakes the service thread, which costs a busy rank time. So it looks
// seldom, unless peers may be waiting for a window of this rank's.
constexpr Duration kTendSeldom = 100ms;
constexpr Duration kTendOften = 10ms;
constexpr Duration kWaitForRoom = 1ms;
// A program that comes back waits for the service thread's turn to end.
constexpr int kStepsPerTurn = 32;

}  // namespace

[[gnu::always_inline]] inline bool Engine::move_data() {
  ++polls_;
  release_bundles();
  bool active = shm_.has_frames();
  if (active) drain_shared_memory();
  if (!connector_.active().empty()) {
    channels_.catch_up();
    // By index, since a poll may connect another network.
    for (std::size_t i = connector_.active().size(); i-- != 0;)
      active |= connector_.active()[i]->poll();
    if (channels_.stalled()) [[unlikely]] {
      active |= channels_.retry();
    }
  }
  if (!outbox_.empty()) [[unlikely]] {
    active |= outbox_.flush_all();
  }
  return active;
}

bool Engine::progress() {
  return or_end_job([this]() __attribute__((always_inline)) {
    program_has_polled_ = true;
    bool active = move_data();
    if (!tasks_.empty()) [[unlikely]] {
      active |= tasks_.advance(Tasks::Occasion::kPoll);
    }
    if (wake_request_.raised()) [[unlikely]] {
      active |= loop_.dispatch_control();
      wake_request_.answer();
    }
    if (sleepers_ != 0 && active) [[unlikely]] {
      lock_->wake_sleepers();
    }
    return active;
  });
}

bool Engine::step() {
  const bool active = or_end_job([this] {
    using enum Tasks::Occasion;
    const bool moved = move_data();
    if (tasks_.empty()) return moved;
    return tasks_.advance(on_service_thread_ ? kProgramIsAway : kSend) || moved;
  });
  if (sleepers_ != 0 && active) lock_->wake_sleepers();
  return active;
}

// Returns how long it is safe to sleep, after one more step.
Duration Engine::arm() {
  for (transport::Network* network : connector_.active()) network->arm();
  const Duration patience = shm_.arm();
  return outbox_.waits_for_shared_memory() ? std::min(patience, kWaitForRoom) : patience;
}

void Engine::sleep() {
  or_end_job([&] {
    const Duration patience = arm();
    if (progress()) return;
    if (lock_ == nullptr) {
      loop_.dispatch(patience);
      return;
    }
    ++sleepers_;
    const bool has_events = sleep_unlocked_(patience);
    --sleepers_;
    if (has_events) loop_.dispatch({});
  });
}

Urgency Engine::serve() {
  on_service_thread_ = true;
  or_end_job([this] {
    if (standing_in_) {
      loop_.dispatch({});
    } else {
      loop_.dispatch_control();
    }
    if (program_has_polled_ || finished_ || !has_work_under_way()) standing_in_ = false;
    if (standing_in_) stand_in();
  });
  on_service_thread_ = false;
  return standing_in_ ? Urgency::kData : Urgency::kControl;
}

void Engine::take_steps() {
  int steps = 0;
  while (steps < kStepsPerTurn && step()) ++steps;
}

void Engine::stand_in() {
  take_steps();
  const Duration patience = std::min(arm(), kTendOften);
  tend_timer_.start(step() ? Duration() : patience);
}

void Engine::attach(Task& task) {
  tasks_.attach(task);
  keep_tending();
}

void Engine::flush(Peer& peer) {
  or_end_job([&] {
    outbox_.flush(peer);
    keep_tending();
  });
}

void Engine::release_held_bundles() {
  or_end_job([this] { bundler_.release(); });
}

bool Engine::has_work_under_way() const {
  return !outbox_.empty() || channels_.stalled() || !outgoing_.idle() || !incoming_.idle() ||
         tasks_.any_always_present();
}

// MPI promises that a matched send and receive complete even if one side makes no further call.
void Engine::keep_tending() {
  if (tend_timer_.running() || finished_ || !has_work_under_way()) return;
  tend_timer_.start(tasks_.any_always_present() ? kTendOften : kTendSeldom);
}

void Engine::tend() {
  if (!std::exchange(program_has_polled_, false) && on_service_thread_) standing_in_ = true;
  outgoing_.wake_receivers();
  keep_tending();
}

// A program that is inside the library polls for itself.
void Engine::on_wake() {
  if (on_service_thread_ && !finished_) take_steps();
}

}  // namespace railmpi::engine
