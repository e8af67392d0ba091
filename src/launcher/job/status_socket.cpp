#include "launcher/job/status_socket.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <fstream>

#include "base/system/local_peer.hpp"
#include "base/system/system_loop.hpp"
#include "base/text.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "launcher/agent/roll_call.hpp"

namespace railmpi::launcher {
namespace {

constexpr std::size_t kMostStatusCallers = 16;
constexpr std::chrono::seconds kStatusPatience{30};

std::string status_prefix() { return fmt::format("railmpi-status-{}-", geteuid()); }

Fd status_socket() { return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

bool is_own_user(const Fd& connection) { return LocalPeer::behind(connection.get()).is_own_user(); }

Bytes pack_status(const inspect::JobStatus& job) {
  ByteWriter writer;
  writer.put(bootstrap::kLaunchVersion).put(job.process).put(job.age).put_sized(job.traffic.pack());
  bootstrap::put_texts(writer, job.command);
  bootstrap::put_texts(writer, job.hosts);
  writer.put<std::uint32_t>(job.ranks.size());
  for (const auto& [rank, status] : job.ranks) {
    writer.put(rank).put_text(job.host_of_rank.at(rank)).put_sized(status.pack());
  }
  writer.put<std::uint32_t>(job.deadlocks.size());
  for (const inspect::Deadlock& deadlock : job.deadlocks) {
    writer.put<std::uint8_t>(deadlock.is_cycle).put<std::uint8_t>(deadlock.certain);
    writer.put_sized(std::as_bytes(std::span(deadlock.ranks)));
  }
  return writer.take();
}

inspect::JobStatus unpack_status(ByteView packed) {
  ByteReader reader(packed);
  if (reader.get<std::uint32_t>() != bootstrap::kLaunchVersion) {
    fail("it runs another version of RailMPI than {}", RAILMPI_VERSION);
  }
  inspect::JobStatus job;
  job.process = reader.get<int>();
  job.age = reader.get<Duration>();
  job.traffic.add_packed(reader.get_sized());
  job.command = bootstrap::get_texts(reader);
  job.hosts = bootstrap::get_texts(reader);
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    const int rank = reader.get<int>();
    job.host_of_rank[rank] = reader.get_text();
    job.ranks[rank] = inspect::RankStatus::unpack(reader.get_sized());
  }
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    inspect::Deadlock& deadlock = job.deadlocks.emplace_back();
    deadlock.is_cycle = reader.get<std::uint8_t>() != 0;
    deadlock.certain = reader.get<std::uint8_t>() != 0;
    for (ByteReader ranks(reader.get_sized()); !ranks.rest().empty();) {
      deadlock.ranks.push_back(ranks.get<int>());
    }
  }
  return job;
}

}  // namespace

StatusServer::StatusServer(EventLoop& loop, Inquiry& inquiry)
    : loop_(loop), inquiry_(inquiry), listener_(status_socket()) {
  // The random part keeps others from taking the name first.
  const bootstrap::AgentAddress address(
      fmt::format("{}{}-{:x}", status_prefix(), getpid(), random_number()));
  if (!listener_ || bind(listener_.get(), address.get(), address.size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    return;
  }
  watch_.emplace(loop, listener_.get(), Readiness::kReadable, Urgency::kData,
                 [this] { accept_caller(); });
}

void StatusServer::accept_caller() {
  Fd caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller && (errno == EMFILE || errno == ENFILE)) watch_.reset();
  if (!caller || !is_own_user(caller) || waiting_.size() == kMostStatusCallers) return;
  waiting_.push_back(std::move(caller));
  if (waiting_.size() == 1)
    inquiry_.ask([this](const inspect::JobStatus& status) { answer(status); });
}

void StatusServer::answer(const inspect::JobStatus& status) {
  const Bytes packed = pack_status(status);
  for (Fd& caller : std::exchange(waiting_, {})) {
    if (answered_.size() == kMostStatusCallers) answered_.pop_front();
    Outlet& outlet = answered_.emplace_back(loop_, std::move(caller));
    outlet.write(packed);
    outlet.close_when_written();
  }
}

std::vector<JobSocket> find_jobs() {
  std::ifstream table("/proc/net/unix");
  if (!table) fail_errno("cannot read /proc/net/unix");
  const std::string start = " @" + status_prefix();
  // A connection is listed under its listener's name.
  std::map<std::string, pid_t> names;
  for (std::string line; std::getline(table, line);) {
    const std::size_t place = line.find(start);
    if (place == std::string::npos) continue;
    const std::string_view rest = std::string_view(line).substr(place + start.size());
    if (const auto process = parse_integer(rest.substr(0, rest.find('-')), 1, INT_MAX)) {
      names[line.substr(place + 2)] = static_cast<pid_t>(*process);
    }
  }
  std::vector<JobSocket> jobs;
  for (const auto& [name, process] : names) jobs.push_back({process, name});
  std::ranges::sort(jobs, {}, &JobSocket::process);
  return jobs;
}

std::optional<inspect::JobStatus> fetch_status(const JobSocket& job) {
  Fd connection = status_socket();
  if (!connection) fail_errno("cannot create a socket");
  const bootstrap::AgentAddress address(job.name);
  if (connect(connection.get(), address.get(), address.size) != 0 || !is_own_user(connection)) {
    return std::nullopt;
  }
  if (is_stopped(job.process))
    fail("its mpiexec is stopped; `kill -CONT {}` resumes it", job.process);
  SystemLoop loop;
  ByteWriter answer;
  const Inlet inlet(loop, std::move(connection), [&](ByteView chunk) { answer.put_raw(chunk); });
  Timer patience(loop, [] { fail("no answer in {} s", kStatusPatience.count()); });
  patience.start(kStatusPatience);
  while (inlet.is_open()) loop.dispatch(kForever);
  if (answer.view().empty()) return std::nullopt;
  return unpack_status(answer.view());
}

}  // namespace railmpi::launcher
