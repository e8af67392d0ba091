#include "base/system/system_loop.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>

#include "base/system/limits.hpp"

namespace railmpi {
namespace {

timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(), .tv_nsec = (duration - seconds).count()};
}

}  // namespace

SystemLoop::SystemLoop()
    : data_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll set")),
      control_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll set")),
      alarm_(Fd::checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                         "create a timer")) {
  start_watching(alarm_.get(), Readiness::kReadable, Urgency::kControl);
}

SystemLoop::Ready SystemLoop::poll_sets(Duration patience, int alarm, Urgency urgency) const {
  std::array<pollfd, 3> sets{{{urgency == Urgency::kData ? data_.get() : -1, POLLIN, 0},
                              {control_.get(), POLLIN, 0},
                              {alarm, POLLIN, 0}}};
  const timespec limit = to_timespec(patience);
  ppoll(sets.data(), sets.size(), patience == kForever ? nullptr : &limit, nullptr);
  return {.data = sets[0].revents != 0, .control = sets[1].revents != 0};
}

bool SystemLoop::dispatch(Duration patience) {
  const Ready ready = poll_sets(patience, -1, Urgency::kData);
  if (ready.data) run_ready(data_);
  if (ready.control) run_ready(control_);
  return ready.data || ready.control;
}

bool SystemLoop::wait(Duration patience, const Fd& alarm, Urgency urgency) const {
  const Ready ready = poll_sets(patience, alarm.get(), urgency);
  return ready.data || ready.control;
}

void SystemLoop::yield() { sched_yield(); }

void SystemLoop::start_watching(int fd, Readiness readiness, Urgency urgency) {
  leave_room_above(fd);
  epoll_event event{.events = readiness == Readiness::kReadable ? EPOLLIN : EPOLLOUT,
                    .data = {.fd = fd}};
  if (epoll_ctl(set_for(urgency).get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    fail_errno("cannot watch descriptor {}", fd);
  }
}

void SystemLoop::stop_watching(int fd, Urgency urgency) {
  epoll_ctl(set_for(urgency).get(), EPOLL_CTL_DEL, fd, nullptr);
}

void SystemLoop::earliest_deadline_changed(Instant deadline) {
  // Time-outs are started and stopped far more often than they expire. An alarm that is early only
  // sets itself again, which costs little if it is rare.
  constexpr Duration kRare = std::chrono::milliseconds(100);
  if (alarm_time_ <= deadline && alarm_time_ > now() + kRare) return;
  alarm_time_ = deadline;
  const itimerspec once{.it_interval = {}, .it_value = to_timespec(deadline.time_since_epoch())};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

bool SystemLoop::run_ready(const Fd& set) {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(set.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const int fd = events[i].data.fd;
    if (fd == alarm_.get()) {
      run_alarm();
    } else {
      run_watch(fd);
    }
  }
  return count > 0;
}

void SystemLoop::run_alarm() {
  std::uint64_t expirations = 0;
  if (read(alarm_.get(), &expirations, sizeof expirations) < 0) return;  // set anew meanwhile
  run_due_timers();
  if (const auto next = earliest_deadline()) earliest_deadline_changed(*next);
}

}  // namespace railmpi
