#include "railmpi/doctor/probes.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "base/text.hpp"
#include "bootstrap/table.hpp"
#include "launcher/process.hpp"
#include "railmpi/doctor/doctor.hpp"
#include "railmpi/doctor/probe/trial.hpp"
#include "railmpi/job/launching.hpp"

namespace railmpi::cli::doctor {
namespace {

using launcher::Event;
using launcher::Order;

constexpr std::size_t kLargestAnswer = 2 * fabric::kMaxInventorySize;
constexpr std::size_t kDescriptorsPerLogin = 3;
constexpr std::size_t kMostComplaints = 4 * kKiB;
// The stages of a trial, each of which may nearly stall.
constexpr int kStages = 5;
// For the agents to say that they are done.
constexpr Duration kPartingPatience = std::chrono::seconds(3);

// Any other signal ends us as usual, and the agents then see the end of their input.
Fd watch_children() {
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Fd::checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

// The probe's own last line, which libraries' warnings may surround.
std::string with_last_words(std::string_view complaints, const std::string& ending) {
  constexpr std::string_view kOurs = "railmpi: ";
  std::string_view words;
  for (const std::string_view line : split(complaints, '\n')) {
    if (line.starts_with(kOurs)) words = trim(line.substr(kOurs.size()));
  }
  return words.empty() ? ending : fmt::format("{}; {}", words, ending);
}

}  // namespace

Launching Launching::of(const Invocation& given) {
  std::vector<std::string> words = mpiexec_options(given);
  words.insert(words.end(), {launcher::own_executable(), std::string(kProbeArgument)});
  Launching launching{plan_like_mpiexec(words), seconds_given(given, kHostTimeout, 30)};
  const std::size_t fan_out = launching.plan.settings.fan_out;
  const std::size_t logins =
      std::min(launching.plan.layout.hosts.size(), fan_out == 0 ? SIZE_MAX : fan_out);
  const rlim_t most_files = launcher::raise_open_file_limit().rlim_max;
  if (const std::size_t needed = (kDescriptorsPerLogin * logins) + 16; needed > most_files) {
    fail("{} logins need {} open files, but the hard limit is {} (ulimit -Hn)", logins, needed,
         most_files);
  }
  return launching;
}

Probes::Probes(EventLoop& loop, const Launching& launching, Listener listener)
    : loop_(loop),
      launching_(launching),
      listener_(std::move(listener)),
      lines_(launching.plan.layout.hosts.size()),
      agents_(loop,
              {[this](int host) { launch(host); },
               [this](int host, Event event, ByteReader reader) { on_event(host, event, reader); },
               [this](int host, const std::string& line) { cut_off(host, line); }}),
      children_(
          loop,
          [this](int /*number*/) {
            launcher::reap_children(
                [this](pid_t process, int status) { agents_.process_ended(process, status); });
          },
          watch_children()) {}

Probes::~Probes() { static_cast<void>(std::signal(SIGPIPE, on_broken_pipe_)); }

void Probes::start() {
  const launcher::JobPlan& plan = launching_.plan;
  launcher::Branch others{{}, plan.remote_command, plan.settings.fan_out, launching_.patience};
  for (int host = 0; host < std::ssize(lines_); ++host) {
    const launcher::Branch::Place place{host, plan.layout.hosts[host]};
    if (host == plan.layout.local_host) {
      agents_.adopt(place, launcher::start_local_agent());
    } else {
      others.places.push_back(place);
    }
  }
  agents_.reach(std::move(others));
}

void Probes::launch(int host) {
  if (finishing_) return;
  const std::string& name = launching_.plan.layout.hosts[host].name;
  launcher::Launch job = launching_.plan.launch;
  job.roster = bootstrap::Roster::pack(std::array{0}, std::array{name});
  job.apps.front().ranks = 1;
  job.rank_cpus = {};
  job.interface_hosts = {launching_.plan.layout.hosts[host].interface_host};
  agents_.send(host, Order::kIdentify, bytes_of(0));
  agents_.send(host, Order::kLaunch, job.pack());
  lines_[host].emplace(loop_, [this, host] {
    cut_off(host, fmt::format("no answer in {} s", launching_.patience.count()));
  });
  order(host, Step::kSurvey, ByteWriter().put(kProbeVersion).put_text(name).view());
}

void Probes::order(int host, Step step, ByteView contents) {
  std::optional<Line>& line = lines_[host];
  if (!line) return;
  line->awaited = step;
  agents_.send(host, Order::kInput,
               bootstrap::make_frame(static_cast<std::uint32_t>(step), contents));
  const Duration longest_trial = (kStages * kSilence) + launching_.plan.settings.path_timeout;
  line->deadline.start(launching_.patience + (step == Step::kMeasure ? longest_trial : Duration()));
}

void Probes::finish() {
  finishing_ = true;
  for (std::optional<Line>& line : lines_) line.reset();
  agents_.send(launcher::kEveryHost, Order::kStop,
               ByteWriter().put(SIGKILL).put(Duration()).view());
  Timer deadline(loop_, [this] { agents_.abandon(); });
  deadline.start(kPartingPatience);
  while (!agents_.is_over()) loop_.dispatch(kForever);
}

void Probes::on_event(int host, Event event, ByteReader reader) {
  if (!lines_[host]) return;
  try {
    if (event == Event::kOutput) return take_output(host, reader);
    if (event == Event::kFailure) {
      reader.get<int>();
      return lose(host, std::string(reader.get_text()));
    }
    if (event != Event::kExit) return;
    const std::string ending =
        launcher::describe_exit(reader.get<launcher::RankExit>().wait_status);
    lose(host, with_last_words(lines_[host]->complaints, "its probe " + ending));
  } catch (const Error& error) {
    lose(host, error.what());
  }
}

void Probes::take_output(int host, ByteReader reader) {
  Line& line = lines_[host].value();
  reader.get<int>();
  const auto stream = reader.get<launcher::Stream>();
  const ByteView chunk = reader.rest();
  agents_.send(host, Order::kOutputTaken,
               ByteWriter().put(stream).put<std::uint64_t>(chunk.size()).view());
  if (stream == launcher::Stream::kErr) {
    line.complaints += bytes_text(chunk);
    line.complaints.erase(0, std::max(line.complaints.size(), kMostComplaints) - kMostComplaints);
    return;
  }
  line.frames.add(chunk);
  while (const auto frame = line.frames.next(kLargestAnswer)) {
    if (!line.awaited || frame->kind != static_cast<std::uint32_t>(*line.awaited)) continue;
    line.deadline.stop();
    listener_.on_answer(host, *std::exchange(line.awaited, {}), frame->payload);
  }
}

// The fault may be that of a relay on the way.
void Probes::cut_off(int host, const std::string& cause) {
  if (finishing_) return;
  if (!agents_.bypass_relay(host)) return lose(host, cause);
  lines_[host].reset();
  listener_.on_restart(host);
}

void Probes::lose(int host, const std::string& cause) {
  lines_[host].reset();
  agents_.drop(host);
  listener_.on_loss(host, cause);
}

}  // namespace railmpi::cli::doctor
