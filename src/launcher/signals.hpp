#pragma once

#include <csignal>
#include <functional>
#include <list>
#include <map>

#include "launcher/stream.hpp"

namespace railmpi::launcher {

// From now on the signals that mpiexec and its agents act on wait for a SignalReader, and a broken
// pipe is an error like any other. No handler is ever installed.
void hold_signals();

// One that asks for the end of the job.
bool is_ending_signal(int number);
// One that means whatever the program and its batch script have agreed.
bool is_warning_signal(int number);

// Yields a record for each held signal that comes to the process that reads it.
Fd open_signal_queue();

class SignalReader {
 public:
  SignalReader(EventLoop& loop, std::function<void(int number)> on_signal,
               Fd queue = open_signal_queue());

 private:
  Inlet inlet_;
};

// A batch system sends one signal to many processes, so it reaches us by several ways. This tells
// the first arrival from its echoes.
class Echoes {
 public:
  using Way = std::pair<int, int>;
  // The silence after which no more echoes are expected.
  static constexpr Duration kFading = std::chrono::seconds(2);

  // Within `stutter`, even a repeat by the same way is an echo.
  bool is_new(int number, Way way, Instant now, Duration stutter = {});

 private:
  struct Sending {
    int number;
    Instant latest;
    std::map<Way, Instant> arrivals;
  };

  std::list<Sending> recent_;
};

}  // namespace railmpi::launcher
