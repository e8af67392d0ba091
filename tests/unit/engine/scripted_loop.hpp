#pragma once

#include "base/event_loop.hpp"

namespace railmpi::engine {

// Its time passes only when a test says so.
class ScriptedLoop final : public EventLoop {
 public:
  Instant now() override { return time; }
  bool dispatch(Duration) override { return false; }
  bool dispatch_control() override { return false; }
  void yield() override {
    ++yields;
    time += yield_time;
  }

  Instant time{std::chrono::hours(1)};
  Duration yield_time = std::chrono::microseconds(1);
  int yields = 0;

 private:
  void start_watching(int, Readiness, Urgency) override {}
  void stop_watching(int, Urgency) override {}
  void earliest_deadline_changed(Instant) override {}
};

}  // namespace railmpi::engine
