#include "launcher/signals.hpp"

#include <sys/signalfd.h>

#include <csignal>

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
  for (const int number :
       {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGCHLD, SIGPIPE}) {
    sigaddset(&signals, number);
  }
  if (!is_ignored(SIGHUP)) sigaddset(&signals, SIGHUP);  // nohup means it
  return signals;
}

Fd open_signal_queue() {
  const sigset_t signals = held_signals();
  return Fd::checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

}  // namespace

void hold_signals() {
  const sigset_t signals = held_signals();
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  // Ranks would inherit an ignored signal, and be deaf to one that we pass on.
  for (int number = 1; number < SIGRTMIN; ++number) {
    if (sigismember(&signals, number) == 1) static_cast<void>(std::signal(number, SIG_DFL));
  }
}

bool is_ending_signal(int number) {
  return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

SignalReader::SignalReader(EventLoop& loop, std::function<void(int)> on_signal)
    : inlet_(loop, open_signal_queue(), [on_signal = std::move(on_signal)](ByteView records) {
        for (ByteReader reader(records); !reader.rest().empty();) {
          on_signal(static_cast<int>(reader.get<signalfd_siginfo>().ssi_signo));
        }
      }) {}

}  // namespace railmpi::launcher
