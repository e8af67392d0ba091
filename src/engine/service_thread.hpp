#pragma once

#include <thread>

#include "base/handles.hpp"
#include "engine/gate.hpp"

namespace railmpi::engine {

class Engine;

// Sleeps on handshakes, timers and the launcher, and serves them while the program computes.
class ServiceThread : Pinned {
 public:
  ServiceThread(Gate& gate, Engine& engine, int control_fd);
  ~ServiceThread();

 private:
  void run();
  bool wait_for_event() const;

  Gate& gate_;
  Engine& engine_;
  int control_fd_;
  Fd stop_;
  std::thread thread_;
};

}  // namespace railmpi::engine
