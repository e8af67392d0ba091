#pragma once

#include <memory>

#include "base/system/system_loop.hpp"
#include "bootstrap/bootstrap.hpp"
#include "config/settings.hpp"
#include "engine/engine.hpp"
#include "engine/progress/progress_lock.hpp"
#include "engine/progress/service_thread.hpp"

namespace railmpi::engine {

// An engine with what it needs to run in a real process. It is made, used and destroyed under
// `lock`.
class Process : NonCopyable {
 public:
  // Reads the settings and joins the job: collective over it.
  Process(ProgressLock& lock, bootstrap::Use use);

  Engine& engine() { return engine_; }
  const Settings& settings() const { return settings_; }

 private:
  Settings settings_;
  SystemLoop loop_;
  // Wakes a thread of the program that sleeps in a call.
  Fd alarm_;
  std::unique_ptr<bootstrap::Bootstrap> bootstrap_;
  Engine engine_;
  ServiceThread service_;
};

}  // namespace railmpi::engine
