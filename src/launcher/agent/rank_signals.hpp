// Passes signals on to the ranks of a host, unless they have had them already.
//
// Some batch systems signal every process of a job. To learn of that, the agent keeps a witness
// beside its ranks: a process that nobody would single out, and that reports what it gets.
#pragma once

#include <deque>

#include "launcher/agent/descendants.hpp"
#include "launcher/signals.hpp"

namespace railmpi::launcher {

// How long a signal is held back, for whoever is signalling every process to get to the witness.
inline constexpr Duration kSignalDelay = std::chrono::milliseconds(250);

class RankSignals : NonCopyable {
 public:
  RankSignals(EventLoop& loop, const RankProcesses& ranks) : loop_(loop), ranks_(ranks) {}

  // Where none can be started, every signal is passed on.
  void start_witness();
  void end_witness();
  void process_ended(pid_t process);

  // For one that came from outside the job.
  void pass_on(int number);
  // For one of our own.
  void send(int number) const;

 private:
  void pass_on_next();

  EventLoop& loop_;
  const RankProcesses& ranks_;
  pid_t witness_ = 0;
  std::optional<SignalReader> testimony_;
  Echoes echoes_;
  std::deque<std::pair<Instant, int>> held_;
  Timer timer_{loop_, [this] { pass_on_next(); }};
};

}  // namespace railmpi::launcher
