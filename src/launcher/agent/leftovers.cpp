#include "launcher/agent/leftovers.hpp"

#include <algorithm>
#include <csignal>

#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 100ms;
// For any process to finish by itself.
constexpr Duration kLinger = 1s;
// A daemon can look like a filter, so even these have limits: for one with nothing to do, and for
// one that takes no more input.
constexpr Duration kIdleFilterPatience = 5s;
constexpr std::chrono::seconds kBusyFilterPatience = 30s;
// A slow reader excuses this much output. A daemon might never stop writing.
constexpr std::uint64_t kMostLateOutput = 64 * kMiB;
// A job that was stopped does not wait for its reader, so mpiexec stores what the filters hold.
constexpr std::size_t kLastWindow = 16 * kMiB;

}  // namespace

Leftovers::Leftovers(EventLoop& loop, const RankProcesses& ranks, std::span<RankOutput> outputs,
                     SendEvent send, std::function<void()> on_end)
    : ranks_(ranks),
      outputs_(outputs),
      send_(std::move(send)),
      on_end_(std::move(on_end)),
      next_look_(loop, [this] { look(); }),
      grace_(loop, [this] {
        begin_killing();
        look();
      }) {}

void Leftovers::ranks_have_exited() {
  if (next_look_.running()) return;
  sent_by_ranks_ = output_sent();
  next_look_.start(kLookInterval);
}

void Leftovers::stop_within(Duration grace) {
  stopping_ = true;
  grace_.start(grace);
}

void Leftovers::cancel() {
  next_look_.stop();
  grace_.stop();
}

void Leftovers::look() {
  next_look_.start(kLookInterval);
  const Descendants descendants(ranks_);
  if (!killing_) linger(descendants);
  if (killing_) await_filters(descendants);
}

bool Leftovers::is_held_back() const {
  return !stopping_ && output_sent() - sent_by_ranks_ < kMostLateOutput &&
         std::ranges::any_of(outputs_, &RankOutput::is_full);
}

std::uint64_t Leftovers::output_sent() const {
  std::uint64_t total = 0;
  for (const RankOutput& output : outputs_) total += output.sent();
  return total;
}

// The signal that a program catches may well have killed its wrapper.
bool Leftovers::is_saving_its_state(const Descendants& descendants,
                                    const ProcessEntry& process) const {
  const bool in_a_ranks_group = std::ranges::any_of(
      ranks_.groups, [&](const auto& entry) { return entry.second == process.group; });
  return in_a_ranks_group ? !descendants.is_filter(process.id) : is_mpi_program(process.id);
}

void Leftovers::linger(const Descendants& descendants) {
  const auto is_saving = [&](const auto& entry) {
    return is_saving_its_state(descendants, entry.second);
  };
  if (is_held_back() || (stopping_ && std::ranges::any_of(descendants.all(), is_saving))) return;
  lingered_ += kLookInterval;
  if (lingered_ >= kLinger) begin_killing();
}

void Leftovers::begin_killing() {
  killing_ = true;
  if (!stopping_) return;
  for (RankOutput& output : outputs_) output.widen(kLastWindow);
}

// Once all else has been killed, the filters come to the end of their input.
void Leftovers::await_filters(const Descendants& descendants) {
  const ProcessEntry* filter = nullptr;
  std::size_t unread = 0;
  std::uint64_t work = output_sent();
  bool waits_for_disk = false;
  // One whose input has ended may feed the others for ever, so what they take is no progress.
  bool has_source = false;
  for (const auto& [id, process] : descendants.all()) {
    if (!descendants.is_filter(id)) {
      kill(id, SIGKILL);
      continue;
    }
    filter = &process;
    const PipedInput input = input_of(id);
    unread += input.unread;
    has_source |= input.has_ended;
    work += id + process.cpu_ticks;
    waits_for_disk |= process.state == 'D';
  }
  if (filter == nullptr) return on_end_();
  if (stopping_) send_(Event::kAwaitingFilters, {});

  const bool took_input = std::exchange(unread_, unread) != unread;
  const bool worked = std::exchange(work_, work) != work;
  const bool gets_on = (took_input && !has_source) || is_held_back();
  // A shell looks the same for a moment whenever it starts a program, so this only stops the clock.
  if (waits_for_disk && !stopping_ && !gets_on) return;
  since_input_ = gets_on ? Duration() : since_input_ + kLookInterval;
  const bool is_busy = gets_on || took_input || unread != 0 || (worked && !stopping_);
  since_work_ = is_busy ? Duration() : since_work_ + kLookInterval;
  if (since_input_ >= kBusyFilterPatience) {
    const std::string line = fmt::format(
        "killed {}, which the ranks left at the end of a pipe: it took no input for {} s, and did "
        "not end; a wrapper can `wait` for it",
        in_quotes(filter->name), kBusyFilterPatience.count());
    send_(Event::kNotice, ByteWriter().put_text("filter").put_text(line).view());
    return on_end_();
  }
  if (since_work_ >= kIdleFilterPatience) return on_end_();
}

}  // namespace railmpi::launcher
