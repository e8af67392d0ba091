#include "engine/turns.hpp"

#include <sys/eventfd.h>

namespace railmpi::engine {

Turns::Turns() : alarm_(Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void Turns::lock() {
  if (mutex_.try_lock()) return;
  queued_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  queued_.fetch_sub(1, std::memory_order_relaxed);
}

void Turns::take() {
  const std::thread::id self = std::this_thread::get_id();
  if (holder_.load(std::memory_order_relaxed) != self) {
    lock();
    holder_.store(self, std::memory_order_relaxed);
  }
  ++depth_;
}

void Turns::give_back() {
  if (--depth_ != 0) return;
  rouse_sleepers();
  holder_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

// `wait` releases the mutex and takes it again.
template <typename Wait>
void Turns::without_turn(Wait&& wait) {
  const int depth = std::exchange(depth_, 0);
  holder_.store({}, std::memory_order_relaxed);
  wait();
  holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  depth_ = depth;
}

void Turns::step_aside() {
  without_turn([this] {
    mutex_.unlock();
    // A mutex is not fair: without this we would take it back before a waiter had woken.
    std::this_thread::yield();
    lock();
  });
}

void Turns::rouse_sleepers() {
  roused_.notify_all();
  if (watched_ && !std::exchange(alarm_rung_, true)) eventfd_write(alarm_.get(), 1);
}

bool Turns::sleep(const SystemLoop& loop, Duration patience) {
  if (watched_) {
    without_turn([this] {
      std::unique_lock held(mutex_, std::adopt_lock);
      roused_.wait(held);
      held.release();
    });
    return false;
  }

  watched_ = true;
  bool has_events = false;
  without_turn([&] {
    mutex_.unlock();
    has_events = loop.wait(patience, alarm_);
    lock();
  });
  watched_ = false;
  if (eventfd_t count = 0; std::exchange(alarm_rung_, false)) eventfd_read(alarm_.get(), &count);
  // Another must watch if this thread now stays awake.
  roused_.notify_all();
  return has_events;
}

}  // namespace railmpi::engine
