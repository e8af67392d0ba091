#include "railmpi/doctor/probe_link.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/text.hpp"
#include "launcher/environment.hpp"
#include "launcher/process.hpp"
#include "railmpi/doctor/doctor.hpp"
#include "railmpi/doctor/probe/trial.hpp"

namespace railmpi::cli::doctor {
namespace {

constexpr std::size_t kLargestAnswer = 2 * fabric::kMaxInventorySize;
constexpr std::size_t kMostComplaints = 4 * kKiB;
// The stages of a trial, each of which may nearly stall.
constexpr int kStages = 5;

launcher::Command probe_command(const launcher::Host& host, const Launching& launching) {
  const std::filesystem::path railmpi = launcher::own_executable();
  launcher::Command command;
  command.path = railmpi.parent_path() / "mpiexec";
  // A config file or a variable may ask for these, and they are meant for real jobs.
  command.arguments = {command.path, "--tag-output=off", "--report=off", "--report-file=/dev/null",
                       "--timeout=0"};
  command.arguments.insert(command.arguments.end(), launching.options.begin(),
                           launching.options.end());
  command.arguments.insert(
      command.arguments.end(),
      {"--host", host.login(), "-n", "1", railmpi.string(), std::string(kProbeArgument)});
  command.environment = launcher::Environment::of_this_process().assignments();
  command.signal_when_orphaned = SIGTERM;
  return command;
}

// Our own lines, which libraries' warnings may surround. A probe's comes before mpiexec's verdict.
std::string last_words(std::string_view complaints) {
  constexpr std::string_view kOurs = "railmpi: ";
  std::vector<std::string> lines;
  for (const std::string_view line : split(complaints, '\n')) {
    if (line.starts_with(kOurs)) lines.emplace_back(trim(line.substr(kOurs.size())));
  }
  if (lines.size() > 2) lines.erase(lines.begin(), lines.end() - 2);
  return lines.empty() ? "mpiexec ended without a word" : join(lines, "; ");
}

}  // namespace

ProbeLink::ProbeLink(EventLoop& loop, const launcher::Host& host, const Launching& launching,
                     Listener listener)
    : patience_(launching.patience),
      longest_trial_((kStages * kSilence) + launching.path_timeout),
      listener_(std::move(listener)),
      deadline_(loop, [this] { lose(fmt::format("no answer in {} s", patience_.count())); }) {
  launcher::Pipe orders;
  launcher::Pipe answers;
  launcher::Pipe complaints;
  launcher::Command command = probe_command(host, launching);
  command.standard_fds = {orders.read_end.get(), answers.write_end.get(),
                          complaints.write_end.get()};
  process_ = launcher::spawn(command);
  orders_.emplace(loop, std::move(orders.write_end));
  answers_.emplace(loop, std::move(answers.read_end), [this](ByteView chunk) { receive(chunk); });
  complaints_.emplace(loop, std::move(complaints.read_end),
                      [this](ByteView chunk) { keep_complaint(chunk); });
}

ProbeLink::~ProbeLink() {
  dismiss();
  waitpid(process_, nullptr, 0);
}

void ProbeLink::order(Step step, ByteView contents) {
  if (!orders_->is_open() && !answers_->is_open()) return;
  awaited_ = step;
  orders_->write(bootstrap::make_frame(static_cast<std::uint32_t>(step), contents));
  deadline_.start(patience_ + (step == Step::kMeasure ? longest_trial_ : Duration()));
}

void ProbeLink::dismiss() {
  deadline_.stop();
  orders_->close();
  answers_->close();
  complaints_->close();
  // It has not been waited for, so the id is still its own.
  kill(process_, SIGTERM);
}

void ProbeLink::receive(ByteView chunk) {
  if (chunk.empty()) return;
  try {
    frames_.add(chunk);
    while (const auto frame = answers_->is_open() ? frames_.next(kLargestAnswer) : std::nullopt) {
      if (!awaited_ || frame->kind != static_cast<std::uint32_t>(*awaited_)) continue;
      deadline_.stop();
      listener_.on_answer(*std::exchange(awaited_, {}), frame->payload);
    }
  } catch (const Error& error) {
    lose(error.what());
  }
}

void ProbeLink::keep_complaint(ByteView chunk) {
  if (chunk.empty()) return lose(last_words(complaints_text_));
  complaints_text_ += bytes_text(chunk);
  if (complaints_text_.size() > kMostComplaints) {
    complaints_text_.erase(0, complaints_text_.size() - kMostComplaints);
  }
}

void ProbeLink::lose(const std::string& cause) {
  dismiss();
  listener_.on_loss(cause);
}

}  // namespace railmpi::cli::doctor
