// Time, timers and descriptor readiness: all that a rank needs from the operating system in order
// to wait. The simulator supplies its own subclass.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "base/non_copyable.hpp"

namespace railmpi {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;
inline constexpr Duration kForever = Duration::max();

enum class Readiness { kReadable, kWritable };

enum class Urgency {
  // Wakes only a rank that sleeps inside a call.
  kData,
  // Wakes the service thread too, so it is handled while the program computes. Timers are such.
  kControl,
};

class Timer;
class Watch;

// Work on another thread. Destroying this waits for the work, and cancels its callback.
class BackgroundCall : NonCopyable {
 public:
  virtual ~BackgroundCall() = default;
};

// Callbacks run inside dispatch(), on whichever thread owns the engine. One may destroy any Watch
// or Timer, its own included.
class EventLoop : NonCopyable {
 public:
  // It stops the timers that outlive it.
  virtual ~EventLoop();

  virtual Instant now() = 0;
  // Waits up to `patience` for events, runs their callbacks, and says whether there were any.
  virtual bool dispatch(Duration patience) = 0;
  // Runs the callbacks of due timers and of ready kControl watches, without waiting.
  virtual bool dispatch_control() = 0;
  // Offers the processor to another process.
  virtual void yield() = 0;
  // For a call that may block. `work` must not throw; `done` follows it as a kControl callback.
  virtual std::unique_ptr<BackgroundCall> run_aside(std::function<void()> work,
                                                    std::function<void()> done);

 protected:
  virtual void start_watching(int fd, Readiness, Urgency) = 0;
  virtual void stop_watching(int fd, Urgency) = 0;
  // A timer was started for `deadline`, and none is due sooner.
  virtual void earliest_deadline_changed(Instant deadline) = 0;

  void run_watch(int fd);
  bool run_due_timers();
  std::optional<Instant> earliest_deadline() const;

 private:
  friend class Timer;
  friend class Watch;

  std::unordered_map<int, Watch*> watches_;
  std::multimap<Instant, Timer*> timers_;
};

// Calls back for as long as a descriptor is ready, hung up or in error, and now and then when it is
// not. A descriptor has one Watch at a time, and is closed after it.
class Watch : NonCopyable {
 public:
  Watch(EventLoop& loop, int fd, Readiness, Urgency, std::function<void()> callback);
  ~Watch();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  int fd_;
  Urgency urgency_;
  std::function<void()> callback_;
};

// Calls back once for each start().
class Timer : NonCopyable {
 public:
  Timer(EventLoop& loop, std::function<void()> callback)
      : loop_(loop), callback_(std::move(callback)) {}
  ~Timer() { stop(); }

  void start(Duration delay);
  void stop();
  bool running() const { return entry_.has_value(); }

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::function<void()> callback_;
  std::optional<std::multimap<Instant, Timer*>::iterator> entry_;
};

}  // namespace railmpi
