#include "launcher/running_job.hpp"

#include <algorithm>
#include <csignal>

namespace railmpi::launcher {
namespace {

// Once the ranks have been killed, for an agent to say that it is done.
constexpr Duration kAgentPatience = std::chrono::seconds(3);
// Logins under way at once. Jump hosts and directory servers refuse a flood.
constexpr int kMostLogins = 64;

}  // namespace

RunningJob::RunningJob(EventLoop& loop, Console& console, JobPlan plan, int first_tag,
                       Listener listener)
    : loop_(loop),
      console_(console),
      plan_(std::move(plan)),
      first_tag_(first_tag),
      listener_(std::move(listener)),
      hosts_(plan_.layout.hosts.size()) {}

void RunningJob::start(const std::function<AgentProcess()>& start_local_agent) {
  try {
    if (plan_.layout.local_host) connect(*plan_.layout.local_host, start_local_agent());
  } catch (const Error& error) {
    return verdict_.job_failed(kFailed, error.what());
  }
  start_logins();
}

void RunningJob::connect(int host, AgentProcess process) {
  ++logins_;
  hosts_[host].link = std::make_unique<AgentLink>(
      loop_, plan_.layout.hosts[host].name, std::move(process),
      AgentLink::Listener{
          [this] { on_greeting(); },
          [this, host](Event event, ByteReader reader) { on_event(host, event, reader); },
          [this](const std::string& line) { verdict_.job_failed(kFailed, line); }});
}

void RunningJob::start_logins() {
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
void RunningJob::on_greeting() {
  --logins_;
  if (!is_last_to_arrive()) return start_logins();
  const Bytes launch = plan_.launch.pack();
  for (int host = 0; host < host_count(); ++host) {
    hosts_[host].link->send(Order::kLaunch, ByteWriter().put(host).put_raw(launch).view());
  }
  launched_ = true;
  listener_.on_launch();
}

// Greetings, cards and barriers follow one another, so one count serves them all.
bool RunningJob::is_last_to_arrive() {
  arrivals_ = (arrivals_ + 1) % host_count();
  return arrivals_ == 0;
}

void RunningJob::on_event(int host, Event event, ByteReader reader) {
  switch (event) {
    case Event::kOutput: return show_output(hosts_[host], reader);
    case Event::kRound:
      round_ = std::max(round_, reader.get<int>());
      return verdict_.round_started(round_);
    case Event::kCards: return add_cards(reader);
    case Event::kBarrier:
      if (is_last_to_arrive()) broadcast(Order::kRelease);
      return;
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
    case Event::kInputTaken:
    case Event::kNotice:
    case Event::kRailNews:
    case Event::kQuestion:
    case Event::kRoll:
    case Event::kDone: return listener_.on_event(event, reader);
  }
}

void RunningJob::add_cards(ByteReader reader) {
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
  listener_.on_joined();
}

void RunningJob::show_output(HostState& host, ByteReader reader) {
  const int rank = reader.get<int>();
  const Stream stream = reader.get<Stream>() == Stream::kOut ? Stream::kOut : Stream::kErr;
  console_.write(stream, first_tag_ + rank, reader.rest());
  host.unacknowledged[static_cast<std::size_t>(stream)] += reader.rest().size();
  acknowledge_output(host);
}

void RunningJob::acknowledge_output(HostState& host) {
  for (const Stream stream : {Stream::kOut, Stream::kErr}) {
    std::uint64_t& size = host.unacknowledged[static_cast<std::size_t>(stream)];
    if (size < kWindow / 2 || !console_.has_room(stream)) continue;
    host.link->send(Order::kOutputTaken,
                    ByteWriter().put(stream).put(std::exchange(size, 0)).view());
  }
}

void RunningJob::acknowledge_output() {
  for (HostState& host : hosts_) acknowledge_output(host);
}

void RunningJob::send_input(ByteView chunk) {
  hosts_[roster_.host_of(0)].link->send(Order::kInput, chunk);
}

void RunningJob::reply(int rank, std::uint64_t question, const bootstrap::Reply& reply) {
  hosts_[roster_.host_of(rank)].link->send(
      Order::kReply, ByteWriter().put(rank).put(question).put_raw(reply.pack()).view());
}

void RunningJob::broadcast(Order order, ByteView payload) {
  for (const HostState& host : hosts_) {
    if (host.link) host.link->send(order, payload);
  }
}

void RunningJob::process_ended(pid_t process, int wait_status) {
  for (const HostState& host : hosts_) {
    if (host.link && host.link->process() == process) host.link->process_ended(wait_status);
  }
}

void RunningJob::stop(int number, Duration grace) {
  if (stopping_ && number != SIGKILL) return;
  stopping_ = true;
  next_login_ = host_count();
  broadcast(Order::kStop, ByteWriter().put(number).put(grace).view());
  for (const HostState& host : hosts_) {
    if (host.link && !host.link->is_working()) host.link->close();
  }
  agent_deadline_.start(grace + kAgentPatience);
}

void RunningJob::abandon_agents() {
  for (const HostState& host : hosts_) {
    if (host.link) host.link->close();
  }
}

bool RunningJob::is_over() const {
  return std::all_of(hosts_.begin(), hosts_.end(),
                     [](const HostState& host) { return !host.link || host.link->is_over(); });
}

}  // namespace railmpi::launcher
