#pragma once

#include "base/event_loop.hpp"
#include "base/handles.hpp"

namespace railmpi {

// The event loop of a real process, on epoll and timerfd.
class SystemLoop final : public EventLoop {
 public:
  SystemLoop();

  Instant now() override { return std::chrono::steady_clock::now(); }
  bool dispatch(Duration patience) override;
  bool dispatch_control() override { return run_ready(control_); }
  void yield() override;

  // Waits for an event of `urgency` or higher, or for `alarm` to be readable, and runs nothing. Any
  // thread may call it. True if there is an event.
  bool wait(Duration patience, const Fd& alarm, Urgency urgency = Urgency::kData) const;

 private:
  struct Ready {
    bool data;
    bool control;
  };

  void start_watching(int fd, Readiness, Urgency) override;
  void stop_watching(int fd, Urgency) override;
  void earliest_deadline_changed(Instant deadline) override;

  const Fd& set_for(Urgency urgency) const { return urgency == Urgency::kData ? data_ : control_; }
  Ready poll_sets(Duration patience, int alarm, Urgency) const;
  bool run_ready(const Fd& set);
  void run_alarm();

  Fd data_;
  Fd control_;
  Fd alarm_;
  Instant alarm_time_;
};

}  // namespace railmpi
