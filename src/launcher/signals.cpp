#include "launcher/signals.hpp"

#include <sys/signalfd.h>

#include <algorithm>

namespace railmpi::launcher {
namespace {

bool is_ignored(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

sigset_t held_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (is_ending_signal(number) || is_warning_signal(number)) sigaddset(&signals, number);
  }
  for (const int number : {SIGTSTP, SIGCONT, SIGCHLD, SIGPIPE}) sigaddset(&signals, number);
  if (is_ignored(SIGHUP)) sigdelset(&signals, SIGHUP);  // nohup means it
  return signals;
}

}  // namespace

void hold_signals() {
  sigset_t signals = held_signals();
  // Ranks would inherit an ignored signal, and be deaf to one that we pass on.
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (sigismember(&signals, number) == 1) static_cast<void>(std::signal(number, SIG_DFL));
  }
  // A write past `ulimit -f` then fails, and can be explained.
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

bool is_ending_signal(int number) {
  return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

bool is_warning_signal(int number) {
  switch (number) {
    case SIGUSR1:
    case SIGUSR2:
    case SIGALRM:
    case SIGVTALRM:
    case SIGPROF:
    case SIGXCPU:
    case SIGURG:
    case SIGWINCH:
    case SIGIO:
    case SIGPWR: return true;
    default: return number >= SIGRTMIN;
  }
}

Fd open_signal_queue() {
  const sigset_t signals = held_signals();
  return Fd::checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

SignalReader::SignalReader(EventLoop& loop, std::function<void(int)> on_signal, Fd queue)
    : inlet_(loop, std::move(queue), [on_signal = std::move(on_signal)](ByteView records) {
        for (ByteReader reader(records); !reader.rest().empty();) {
          const auto record = reader.get<signalfd_siginfo>();
          // The ranks have no terminal, so a change in the size of ours is nothing to them.
          if (record.ssi_signo == SIGWINCH && record.ssi_code == SI_KERNEL) continue;
          on_signal(static_cast<int>(record.ssi_signo));
        }
      }) {}

bool Echoes::is_new(int number, Way way, Instant now, Duration stutter) {
  recent_.remove_if([&](const Sending& sending) { return now - sending.latest > kFading; });
  for (Sending& sending : recent_) {
    if (sending.number != number) continue;
    const auto [arrival, is_first] = sending.arrivals.emplace(way, now);
    if (!is_first && now - arrival->second >= stutter) continue;
    sending.latest = now;
    return false;
  }
  recent_.push_back({number, now, {{way, now}}});
  return true;
}

}  // namespace railmpi::launcher
