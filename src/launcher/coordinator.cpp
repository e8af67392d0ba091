#include "launcher/coordinator.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <memory>
#include <set>

#include "base/log.hpp"
#include "base/system_loop.hpp"
#include "base/text.hpp"
#include "launcher/agent_link.hpp"
#include "launcher/console.hpp"
#include "launcher/process.hpp"
#include "launcher/signals.hpp"
#include "launcher/verdict.hpp"

namespace railmpi::launcher {
namespace {

using namespace std::chrono_literals;

// Between asking the ranks to end and killing them: after a fault, and after the user's signal.
constexpr Duration kFaultGrace = 500ms;
constexpr Duration kSignalGrace = 3s;
// timeout(1) signals us, and then our process group. That is one request, not two.
constexpr Duration kEcho = 200ms;
// After that, for an agent to say that it is done.
constexpr Duration kAgentPatience = 3s;
// For the reader of our output, once the user wants us gone.
constexpr Duration kReaderPatience = 1s;
// Logins under way at once. Jump hosts and directory servers refuse a flood.
constexpr int kMostLogins = 64;

class Coordinator : Pinned {
 public:
  Coordinator(const JobPlan& plan, std::optional<AgentProcess> local_agent)
      : plan_(plan), hosts_(plan.layout.hosts.size()) {
    if (local_agent) connect(plan.layout.local_host.value_or(0), std::move(*local_agent));
  }

  int run(const bootstrap::ReportFile& report_file) {
    if (plan_.settings.timeout) timeout_.start(*plan_.settings.timeout);
    start_logins();
    while (!all_agents_are_over()) loop_.dispatch(kForever);

    input_.reset();
    say_verdict();
    const std::vector<std::string> names = roster_.host_names();
    if (plan_.settings.report && (verdict_.status() == 0 || report_.ranks_counted() > 0)) {
      console_.say(report_.table(names, roster_.rank_count()));
    }
    finish_output();
    report_file.write(report_, names, roster_.rank_count());
    return verdict_.status();
  }

 private:
  struct HostState {
    std::unique_ptr<AgentLink> link;
    // Output of each stream that the agent has not been told we took.
    std::array<std::uint64_t, 2> unacknowledged{};
  };

  int host_count() const { return static_cast<int>(hosts_.size()); }

  bool all_agents_are_over() const {
    return std::all_of(hosts_.begin(), hosts_.end(),
                       [](const HostState& host) { return !host.link || host.link->is_over(); });
  }

  void broadcast(Order order, ByteView payload = {}) {
    for (const HostState& host : hosts_) {
      if (host.link) host.link->send(order, payload);
    }
  }

  void say(std::string_view line) { console_.say(fmt::format("railmpi: {}\n", printable(line))); }

  // Starting.

  void connect(int host, AgentProcess process) {
    ++logins_;
    hosts_[host].link = std::make_unique<AgentLink>(
        loop_, plan_.layout.hosts[host].name, std::move(process),
        AgentLink::Listener{
            [this] { on_greeting(); },
            [this, host](Event event, ByteReader reader) { on_event(host, event, reader); },
            [this](const std::string& line) { verdict_.job_failed(kFailed, line); }});
  }

  void start_logins() {
    try {
      for (; next_login_ < host_count() && logins_ < kMostLogins; ++next_login_) {
        if (hosts_[next_login_].link) continue;
        connect(next_login_, start_remote_agent(plan_.ssh, plan_.layout.hosts[next_login_]));
      }
    } catch (const Error& error) {
      verdict_.job_failed(kFailed, error.what());
    }
  }

  // No rank starts until every host has answered.
  void on_greeting() {
    --logins_;
    if (!is_last_to_arrive()) return start_logins();
    const Bytes launch = plan_.launch.pack();
    for (int host = 0; host < host_count(); ++host) {
      hosts_[host].link->send(Order::kLaunch, ByteWriter().put(host).put_raw(launch).view());
    }
    input_.emplace(loop_, relay_standard_input(), [this](ByteView chunk) { send_input(chunk); });
  }

  // Greetings, cards and barriers follow one another, so one count serves them all.
  bool is_last_to_arrive() {
    arrivals_ = (arrivals_ + 1) % host_count();
    return arrivals_ == 0;
  }

  // Running.

  void on_event(int host, Event event, ByteReader reader) {
    switch (event) {
      case Event::kOutput: return show_output(hosts_[host], reader);
      case Event::kInputTaken: return input_taken(reader.get<std::uint64_t>());
      case Event::kRound: return verdict_.round_started(reader.get<int>());
      case Event::kCards: return add_cards(reader);
      case Event::kBarrier:
        if (is_last_to_arrive()) broadcast(Order::kRelease);
        return;
      case Event::kNotice: {
        const std::string_view code = reader.get_text();
        if (code.empty() || noticed_.emplace(code).second) say(reader.get_text());
        return;
      }
      case Event::kAbort: {
        const int rank = reader.get<int>();
        const int code = reader.get<int>();
        return verdict_.rank_aborted(rank, code, reader.get_text());
      }
      case Event::kVanished: return verdict_.rank_vanished(reader.get<int>());
      case Event::kExit: return verdict_.rank_exited(reader.get<RankExit>());
      case Event::kFailure: {
        const int status = reader.get<int>();
        return verdict_.job_failed(
            status, fmt::format("on {}: {}", roster_.host_name(host), reader.get_text()));
      }
      case Event::kDone: return report_.add_packed(reader.rest());
    }
  }

  void add_cards(ByteReader reader) {
    cards_.resize(roster_.rank_count() + host_count());
    while (!reader.rest().empty()) {
      const auto index = reader.get<std::uint32_t>();
      const ByteView card = reader.get_sized();
      if (index >= cards_.size()) fail("it sent a card for nobody");
      cards_[index].assign(card.begin(), card.end());
    }
    if (!is_last_to_arrive()) return;
    const std::vector<Bytes> cards = std::exchange(cards_, {});
    broadcast(Order::kCards,
              bootstrap::Table::pack(std::vector<ByteView>(cards.begin(), cards.end())));
  }

  void show_output(HostState& host, ByteReader reader) {
    const int rank = reader.get<int>();
    const Stream stream = reader.get<Stream>() == Stream::kOut ? Stream::kOut : Stream::kErr;
    console_.write(stream, rank, reader.rest());
    host.unacknowledged[static_cast<std::size_t>(stream)] += reader.rest().size();
    acknowledge_output(host);
  }

  void acknowledge_output(HostState& host) {
    for (const Stream stream : {Stream::kOut, Stream::kErr}) {
      std::uint64_t& size = host.unacknowledged[static_cast<std::size_t>(stream)];
      if (size < kWindow / 2 || !console_.has_room(stream)) continue;
      host.link->send(Order::kOutputTaken,
                      ByteWriter().put(stream).put(std::exchange(size, 0)).view());
    }
  }

  void acknowledge_all_output() {
    for (HostState& host : hosts_) acknowledge_output(host);
  }

  void send_input(ByteView chunk) {
    hosts_[roster_.host_of(0)].link->send(Order::kInput, chunk);
    input_in_flight_ += chunk.size();
    if (input_ && input_in_flight_ >= kWindow) input_->pause();
  }

  void input_taken(std::uint64_t size) {
    input_in_flight_ -= std::min(size, input_in_flight_);
    if (input_ && input_in_flight_ < kWindow) input_->resume();
  }

  void on_signal(int number) {
    if (is_ending_signal(number)) return interrupt(number);
    if (number == SIGCHLD) return reap_agents();
    if (number == SIGPIPE) return;
    broadcast(Order::kSignal, bytes_of(number));
    if (number == SIGTSTP) static_cast<void>(std::raise(SIGSTOP));
  }

  void reap_agents() {
    reap_children([this](pid_t process, int wait_status) {
      for (const HostState& host : hosts_) {
        if (host.link && host.link->process() == process) host.link->process_ended(wait_status);
      }
    });
  }

  // Ending.

  void interrupt(int number) {
    if (!interrupted_) {
      interrupted_ = loop_.now();
      stop(number, kSignalGrace);
      verdict_.job_failed(kSignalBase + number, "the job was ended by " + describe_signal(number));
    } else if (loop_.now() - *interrupted_ > kEcho) {
      stop(SIGKILL, {});
    }
  }

  void time_out() {
    if (!interrupted_) interrupted_ = loop_.now();
    const std::chrono::duration<double> limit = plan_.settings.timeout.value_or(0ms);
    verdict_.job_failed(kTimedOut,
                        fmt::format("the job was ended by its --timeout of {} s", limit.count()));
  }

  void output_failed(Stream stream, int error_number) {
    // Like any program in a pipeline, we go quietly when our reader has had enough.
    if (error_number == EPIPE) return verdict_.job_failed(kSignalBase + SIGPIPE, "");
    const std::string line =
        fmt::format("cannot write to standard {}: {}", stream == Stream::kOut ? "output" : "error",
                    errno_text(error_number));
    verdict_.job_failed(kFailed, line);
  }

  void stop(int number, Duration grace) {
    if (stopping_ && number != SIGKILL) return;
    stopping_ = true;
    next_login_ = host_count();
    broadcast(Order::kStop, ByteWriter().put(number).put(grace).view());
    for (const HostState& host : hosts_) {
      if (host.link && !host.link->is_working()) host.link->close();
    }
    agent_deadline_.start(grace + kAgentPatience);
  }

  void abandon_agents() {
    for (const HostState& host : hosts_) {
      if (host.link) host.link->close();
    }
  }

  void say_verdict() {
    verdict_said_ = verdict_.status() != 0 || !verdict_.line().empty();
    if (!verdict_.line().empty()) say(verdict_.line());
  }

  // A pager may take as long as it likes, unless the user has asked us to end.
  void finish_output() {
    console_.close_when_written();
    while (console_.is_open()) {
      const Duration patience = interrupted_ ? kReaderPatience : kForever;
      if (!loop_.dispatch(patience) && patience != kForever) break;
    }
    if (!verdict_said_ && !verdict_.line().empty() && !console_.is_open())
      log_line(verdict_.line());
  }

  const JobPlan& plan_;
  const bootstrap::Roster roster_{plan_.launch.roster};
  SystemLoop loop_;
  SignalReader signals_{loop_, [this](int number) { on_signal(number); }};
  Console console_{loop_,
                   plan_.settings.tag_output,
                   {[this] { acknowledge_all_output(); },
                    [this](Stream stream, int error) { output_failed(stream, error); }}};
  std::optional<Inlet> input_;
  std::uint64_t input_in_flight_ = 0;

  std::vector<HostState> hosts_;
  int next_login_ = 0;
  int logins_ = 0;
  int arrivals_ = 0;
  std::vector<Bytes> cards_;
  std::set<std::string> noticed_;
  bootstrap::Report report_;

  Verdict verdict_{loop_, roster_, [this] { stop(SIGTERM, kFaultGrace); }};
  Timer timeout_{loop_, [this] { time_out(); }};
  Timer agent_deadline_{loop_, [this] { abandon_agents(); }};
  std::optional<Instant> interrupted_;
  bool stopping_ = false;
  bool verdict_said_ = false;
};

}  // namespace

int run_job(const JobPlan& plan, const bootstrap::ReportFile& report_file) {
  hold_signals();
  std::optional<AgentProcess> local_agent;
  if (plan.layout.local_host) local_agent = fork_local_agent();
  // Only now, since the local ranks get the limit that the agent was born with.
  raise_open_file_limit();
  return Coordinator(plan, std::move(local_agent)).run(report_file);
}

}  // namespace railmpi::launcher
