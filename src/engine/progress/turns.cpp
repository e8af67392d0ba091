#include "engine/progress/turns.hpp"

#include <sys/eventfd.h>

namespace railmpi::engine {

Turns::Pause::Pause(Turns& turns) {
  if (turns.holder_.load(std::memory_order_relaxed) != this_thread()) return;
  turns_ = &turns;
  turns.rouse_sleepers();
  interrupted_ = turns.suspend();
  turns.mutex_.unlock();
}

void Turns::Pause::end() {
  turns_->mutex_.lock();
  turns_->resume(interrupted_);
}

Turns::Turn Turns::suspend() {
  holder_.store(nullptr, std::memory_order_relaxed);
  return std::exchange(turn_, {});
}

void Turns::resume(Turn turn) {
  holder_.store(this_thread(), std::memory_order_relaxed);
  turn_ = turn;
}

void Turns::step_aside() {
  const Turn turn = suspend();
  mutex_.hand_over();
  mutex_.lock();
  resume(turn);
}

void Turns::rouse() {
  roused_.notify_all();
  if (watched_ && !std::exchange(alarm_rung_, true)) eventfd_write(alarm_.get(), 1);
}

bool Turns::sleep(const SystemLoop& loop, Duration patience) {
  if (!alarm_) alarm_ = Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd");
  const Turn turn = suspend();
  ++sleepers_;
  bool has_events = false;
  if (watched_) {
    // The watcher chose its own patience before this thread's work was there.
    if (patience == kForever) {
      roused_.wait(mutex_);
    } else {
      roused_.wait_for(mutex_, patience);
    }
  } else {
    watched_ = true;
    mutex_.unlock();
    has_events = loop.wait(patience, alarm_);
    mutex_.lock();
    watched_ = false;
    if (eventfd_t count = 0; std::exchange(alarm_rung_, false)) eventfd_read(alarm_.get(), &count);
    // Another must watch if this thread now stays awake.
    rouse();
  }
  --sleepers_;
  resume(turn);
  return has_events;
}

}  // namespace railmpi::engine
