#pragma once

#include "base/handles.hpp"
#include "base/system/system_loop.hpp"
#include "base/system/thread.hpp"
#include "engine/progress/progress_lock.hpp"

namespace railmpi::engine {

class Engine;

// Sleeps on handshakes, timers and the launcher, and serves them while the program computes.
class ServiceThread : NonCopyable {
 public:
  ServiceThread(ProgressLock& lock, Engine& engine, const SystemLoop& loop);
  ~ServiceThread();

 private:
  void run();

  ProgressLock& lock_;
  Engine& engine_;
  const SystemLoop& loop_;
  std::atomic<bool> stopping_ = false;
  Fd stop_;
  BackgroundThread thread_;
};

}  // namespace railmpi::engine
