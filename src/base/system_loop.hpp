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

  // Readable while dispatch_control() has work. Any thread may wait on it.
  int control_fd() const { return control_.get(); }

 private:
  void start_watching(int fd, Readiness, Urgency) override;
  void stop_watching(int fd, Urgency) override;
  void earliest_deadline_changed(Instant deadline) override;

  const Fd& set_for(Urgency urgency) const { return urgency == Urgency::kData ? data_ : control_; }
  bool run_ready(const Fd& set);
  void run_alarm();

  Fd data_;
  Fd control_;
  Fd alarm_;
};

}  // namespace railmpi
