#include "engine/turns.hpp"

#include <sys/eventfd.h>

namespace railmpi::engine {
namespace {

// Each hand-over may cost a switch of threads, so a busy thread is left to make a run of calls.
constexpr int kMostOvertakings = 64;
// Most turns are shorter than going to sleep and waking.
constexpr int kTriesBeforeSleep = 100;

}  // namespace

void Turns::Mutex::lock() {
  if (mutex_.try_lock()) return;
  queued_.fetch_add(1, std::memory_order_relaxed);
  bool locked = false;
  for (int i = 0; i < kTriesBeforeSleep && !locked; ++i) locked = mutex_.try_lock();
  if (!locked) mutex_.lock();
  queued_.fetch_sub(1, std::memory_order_relaxed);
  admitted_.fetch_add(1, std::memory_order_relaxed);
  overtakings_ = 0;
}

void Turns::Mutex::unlock_fairly() {
  if (has_queue() && ++overtakings_ > kMostOvertakings) return hand_over();
  mutex_.unlock();
}

void Turns::Mutex::hand_over() {
  const std::uint32_t before = admitted_.load(std::memory_order_relaxed);
  mutex_.unlock();
  while (admitted_.load(std::memory_order_relaxed) == before) std::this_thread::yield();
}

Turns::Pause::Pause(Turns& turns) : turns_(turns) {
  if (turns_.holder_.load(std::memory_order_relaxed) != std::this_thread::get_id()) return;
  turns_.rouse_sleepers();
  depth_ = turns_.suspend();
  turns_.mutex_.unlock();
}

Turns::Pause::~Pause() {
  if (depth_ == 0) return;
  turns_.mutex_.lock();
  turns_.resume(depth_);
}

int Turns::suspend() {
  holder_.store({}, std::memory_order_relaxed);
  return std::exchange(depth_, 0);
}

void Turns::resume(int depth) {
  holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  depth_ = depth;
}

void Turns::take() {
  if (holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    ++depth_;
    return;
  }
  mutex_.lock();
  resume(1);
}

void Turns::give_back() {
  rouse_sleepers();
  if (--depth_ != 0) return;
  suspend();
  mutex_.unlock_fairly();
}

void Turns::step_aside() {
  const int depth = suspend();
  mutex_.hand_over();
  mutex_.lock();
  resume(depth);
}

void Turns::rouse_sleepers() {
  if (dozing_ != 0) roused_.notify_all();
  if (watched_ && !std::exchange(alarm_rung_, true)) eventfd_write(alarm_.get(), 1);
}

bool Turns::sleep(const SystemLoop& loop, Duration patience) {
  if (!alarm_) alarm_ = Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd");
  const int depth = suspend();
  bool has_events = false;
  if (watched_) {
    ++dozing_;
    // The watcher chose its own patience before this thread's work was there.
    if (patience == kForever) {
      roused_.wait(mutex_);
    } else {
      roused_.wait_for(mutex_, patience);
    }
    --dozing_;
  } else {
    watched_ = true;
    mutex_.unlock();
    has_events = loop.wait(patience, alarm_);
    mutex_.lock();
    watched_ = false;
    if (eventfd_t count = 0; std::exchange(alarm_rung_, false)) eventfd_read(alarm_.get(), &count);
    // Another must watch if this thread now stays awake.
    rouse_sleepers();
  }
  resume(depth);
  return has_events;
}

}  // namespace railmpi::engine
