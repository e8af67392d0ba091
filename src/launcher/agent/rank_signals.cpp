#include "launcher/agent/rank_signals.hpp"

namespace railmpi::launcher {
namespace {

constexpr Echoes::Way kByWitness{0, 0};
constexpr Echoes::Way kByOrder{0, 1};

}  // namespace

// `cat` copies the records of its own signals to us. A second mpiexec would not do, since whoever
// signals mpiexec by its name would hit that too.
void RankSignals::start_witness() {
  const auto path = find_program("cat", "/usr/bin:/bin", "/");
  if (!path) return;
  try {
    const Fd queue = open_signal_queue();
    const Fd nothing = open_null_device();
    Pipe records;
    Command command;
    command.path = *path;
    command.arguments = {"cat"};
    command.standard_fds = {queue.get(), records.write_end.get(), nothing.get()};
    command.signals = Command::Signals::kHeld;
    command.signal_when_orphaned = SIGKILL;
    witness_ = spawn(command);
    testimony_.emplace(
        loop_, [this](int number) { echoes_.is_new(number, kByWitness, loop_.now()); },
        std::move(records.read_end));
  } catch (const Error&) {
    end_witness();
  }
}

void RankSignals::end_witness() {
  if (witness_ != 0) kill(std::exchange(witness_, 0), SIGKILL);
}

void RankSignals::process_ended(pid_t process) {
  if (process == witness_) witness_ = 0;
}

void RankSignals::pass_on(int number) {
  if (!is_ending_signal(number) && !is_warning_signal(number)) return send(number);
  held_.emplace_back(loop_.now() + kSignalDelay, number);
  if (!timer_.running()) timer_.start(kSignalDelay);
}

void RankSignals::pass_on_next() {
  const int number = held_.front().second;
  held_.pop_front();
  if (echoes_.is_new(number, kByOrder, loop_.now())) send(number);
  if (!held_.empty()) timer_.start(std::max(held_.front().first - loop_.now(), Duration()));
}

// Each rank leads a process group, so this reaches a program behind a wrapper too.
void RankSignals::send(int number) const {
  if (!is_ending_signal(number) && !is_warning_signal(number)) {
    for (const auto& [process, rank] : ranks_.running) {
      if (kill(-process, number) != 0) kill(process, number);
    }
    return;
  }
  const Descendants descendants(ranks_);
  for (const auto& [process, rank] : ranks_.running) {
    descendants.signal_group(process, number, is_warning_signal(number));
  }
}

}  // namespace railmpi::launcher
