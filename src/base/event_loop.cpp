#include "base/event_loop.hpp"

namespace railmpi {

EventLoop::~EventLoop() {
  for (const auto& [deadline, timer] : timers_) timer->entry_.reset();
}

void EventLoop::run_watch(int fd) {
  const auto found = watches_.find(fd);
  if (found == watches_.end()) return;
  // A copy, because the callback may destroy its Watch.
  const std::function<void()> callback = found->second->callback_;
  callback();
}

bool EventLoop::run_due_timers() {
  if (timers_.empty()) return false;
  const Instant present = now();
  bool ran = false;
  while (!timers_.empty() && timers_.begin()->first <= present) {
    Timer& timer = *timers_.begin()->second;
    timer.stop();
    const std::function<void()> callback = timer.callback_;
    callback();
    ran = true;
  }
  return ran;
}

std::optional<Instant> EventLoop::earliest_deadline() const {
  if (timers_.empty()) return std::nullopt;
  return timers_.begin()->first;
}

Watch::Watch(EventLoop& loop, int fd, Readiness readiness, Urgency urgency,
             std::function<void()> callback)
    : loop_(loop), fd_(fd), urgency_(urgency), callback_(std::move(callback)) {
  loop_.start_watching(fd, readiness, urgency);
  loop_.watches_[fd] = this;
}

Watch::~Watch() {
  loop_.watches_.erase(fd_);
  loop_.stop_watching(fd_, urgency_);
}

void Timer::start(Duration delay) {
  stop();
  const auto entry = loop_.timers_.emplace(loop_.now() + delay, this);
  entry_ = entry;
  if (entry == loop_.timers_.begin()) loop_.earliest_deadline_changed(entry->first);
}

void Timer::stop() {
  if (!entry_) return;
  loop_.timers_.erase(*entry_);
  entry_.reset();
}

}  // namespace railmpi
