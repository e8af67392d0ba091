#pragma once

#include <memory>

#include "base/system/system_loop.hpp"
#include "bootstrap/bootstrap.hpp"
#include "config/settings.hpp"
#include "engine/engine.hpp"
#include "engine/progress/gate.hpp"
#include "engine/progress/service_thread.hpp"

namespace railmpi::engine {

// An engine with what it needs to run in a real process. Every use of engine() and bootstrap()
// happens under a Gate::Entry of `gate`, which outlives this.
class Process : NonCopyable {
 public:
  // Reads the settings and joins the job: collective over it.
  Process(Gate& gate, bootstrap::Use use);

  // From now on every caller holds a turn.
  void share_among_threads(Turns& turns);

  Engine& engine() { return engine_; }
  EventLoop& loop() { return loop_; }
  bootstrap::Bootstrap& bootstrap() { return *bootstrap_; }
  const Settings& settings() const { return settings_; }

 private:
  Settings settings_;
  SystemLoop loop_;
  std::unique_ptr<bootstrap::Bootstrap> bootstrap_;
  Engine engine_;
  ServiceThread service_;
};

}  // namespace railmpi::engine
