#pragma once

#include <functional>

#include "launcher/stream.hpp"

namespace railmpi::launcher {

// From now on the signals that mpiexec and its agents act on wait for a SignalReader, and a broken
// pipe is an error like any other. No handler is ever installed.
void hold_signals();

// One that asks for the end of the job.
bool is_ending_signal(int number);

class SignalReader {
 public:
  SignalReader(EventLoop& loop, std::function<void(int number)> on_signal);

 private:
  Inlet inlet_;
};

}  // namespace railmpi::launcher
