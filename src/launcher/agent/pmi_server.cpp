#include "launcher/agent/pmi_server.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>
#include <csignal>

#include "base/text.hpp"
#include "bootstrap/pmi/pmi.hpp"

namespace railmpi::launcher {
namespace {

using bootstrap::pmi_field;

// Older clients read lines of 1024 bytes, of which the fields around a value take some.
constexpr std::size_t kLongestMapping = 960;
// Hydra's, with which every client has been tested.
constexpr std::size_t kLongestValue = 1024;
constexpr std::size_t kLongestRequest = 64 * kKiB;
constexpr std::string_view kMappingKey = "PMI_process_mapping";
constexpr std::string_view kOneProgram = "a rank can run only one program on an MPI of its own";

// Which ranks share a host, as blocks of (first host, hosts, ranks on each). It lists every rank,
// because Intel MPI, unlike MPICH, does not repeat a list that is too short.
std::string process_mapping(const bootstrap::Roster& roster) {
  struct Block {
    int first_host;
    int hosts;
    int ranks_each;
  };
  std::vector<Block> blocks;
  const int size = roster.rank_count();
  for (int rank = 0; rank < size;) {
    const int host = roster.host_of(rank);
    int ranks = 0;
    for (; rank < size && roster.host_of(rank) == host; ++rank) ++ranks;
    if (blocks.empty() || blocks.back().ranks_each != ranks ||
        blocks.back().first_host + blocks.back().hosts != host) {
      blocks.push_back({host, 0, ranks});
    }
    ++blocks.back().hosts;
  }
  std::string text = "(vector";
  for (const Block& block : blocks) {
    text += fmt::format(",({},{},{})", block.first_host, block.hosts, block.ranks_each);
  }
  return text + ')';
}

}  // namespace

PmiServer::PmiServer(EventLoop& loop, const Launch& launch, int host, SendEvent send)
    : loop_(loop), launch_(launch), roster_(launch.roster), host_(host), send_(std::move(send)) {}

Fd PmiServer::add_rank(int rank, Command& command) {
  SocketPair sockets;
  Seat& seat = seats_[rank];
  seat.rank = rank;
  seat.inlet.emplace(loop_, std::move(sockets.ours),
                     [this, &seat](ByteView chunk) { receive(seat, chunk); });
  fcntl(sockets.theirs.get(), F_SETFD, 0);
  command.environment.push_back(fmt::format("PMI_FD={}", sockets.theirs.get()));
  return std::move(sockets.theirs);
}

RankExit PmiServer::rank_exited(RankExit exit) {
  const auto found = seats_.find(exit.rank);
  if (found == seats_.end()) return exit;
  Seat& seat = found->second;
  if (seat.inlet) seat.inlet->drain();
  exit.inits += seat.joined ? 1 : 0;
  exit.finalizes += seat.finalized ? 1 : 0;
  if (seat.finalized && exit_status_of(exit.wait_status) == kSignalBase + SIGPIPE) {
    send_(Event::kNotice, ByteWriter().put_text("one-program").put_text(kOneProgram).view());
  }
  return exit;
}

void PmiServer::receive(Seat& seat, ByteView chunk) {
  for (const std::byte byte : chunk) {
    if (byte == std::byte{'\n'}) {
      serve(seat, std::exchange(seat.input, {}));
    } else if (seat.input.size() < kLongestRequest) {
      seat.input += static_cast<char>(byte);
    } else {
      fail("rank {} wrote a line without end to the descriptor that PMI_FD names", seat.rank);
    }
  }
}

void PmiServer::serve(Seat& seat, std::string_view request) {
  const std::string_view command = pmi_field(request, "cmd");
  if (command == "init") return join(seat, request);
  if (command == "abort") {
    const auto code = parse_integer(pmi_field(request, "exitcode"), INT_MIN, INT_MAX).value_or(1);
    return send_(Event::kAbort,
                 ByteWriter().put(seat.rank).put(static_cast<int>(code)).put_text("").view());
  }
  if (!seat.joined || seat.finalized) {
    fail("rank {} wrote {} to the descriptor that PMI_FD names, outside of an MPI program",
         seat.rank, in_quotes(request));
  }
  if (command == "put") return put(seat, request);
  if (command == "get") return get(seat, request);
  if (command == "barrier_in") return enter_fence(seat);
  if (command == "get_maxes") {
    answer(seat, fmt::format("maxes kvsname_max=256 keylen_max=64 vallen_max={}", kLongestValue));
  } else if (command == "get_appnum") {
    answer(seat, fmt::format("appnum appnum={}", launch_.app_of(seat.rank)));
  } else if (command == "get_universe_size") {
    answer(seat, fmt::format("universe_size size={}", launch_.universe_size));
  } else if (command == "get_my_kvsname") {
    answer(seat, fmt::format("my_kvsname kvsname=kvs_{}", launch_.job));
  } else if (command == "finalize") {
    seat.finalized = true;
    answer(seat, "finalize_ack");
  } else {
    fail(
        "rank {} runs on its own MPI, for which mpiexec neither spawns nor keeps service names; it "
        "asked {}",
        seat.rank, in_quotes(request));
  }
}

void PmiServer::join(Seat& seat, std::string_view request) {
  if (pmi_field(request, "pmi_version") != "1") {
    fail("rank {} runs on its own MPI, to which mpiexec serves only PMI-1; it asked {}", seat.rank,
         in_quotes(request));
  }
  if (std::exchange(seat.joined, true)) {
    fail("rank {} started a second MPI program, but {}", seat.rank, kOneProgram);
  }
  send_(Event::kPmiJoin, bytes_of(seat.rank));
  if (store_.empty()) store_.emplace(kMappingKey, process_mapping(roster_));
  answer(seat, "response_to_init pmi_version=1 pmi_subversion=1 rc=0");
}

void PmiServer::put(const Seat& seat, std::string_view request) {
  const std::string_view key = pmi_field(request, "key");
  const std::string_view value = pmi_field(request, "value");
  if (value.size() >= kLongestValue) return answer(seat, "put_result rc=-1 msg=value_too_long");
  store_[std::string(key)] = value;
  puts_since_fence_.put_text(key).put_text(value);
  answer(seat, "put_result rc=0 msg=success");
}

void PmiServer::get(const Seat& seat, std::string_view request) {
  const auto found = store_.find(pmi_field(request, "key"));
  // Without a mapping, the ranks compare their hosts' names.
  if (found == store_.end() ||
      (found->first == kMappingKey && found->second.size() > kLongestMapping)) {
    return answer(seat, "get_result rc=-1 msg=key_not_found value=unknown");
  }
  answer(seat, "get_result rc=0 msg=success value=" + found->second);
}

void PmiServer::enter_fence(Seat& seat) {
  if (std::exchange(seat.in_fence, true)) fail("rank {} entered a PMI barrier twice", seat.rank);
  if (awaited_at_fence_ == 0) awaited_at_fence_ = roster_.ranks_on(host_).size();
  if (--awaited_at_fence_ == 0) {
    send_(Event::kPmiFence, std::exchange(puts_since_fence_, {}).view());
  }
}

void PmiServer::release_fence(ByteReader puts) {
  while (!puts.rest().empty()) {
    std::string key(puts.get_text());
    store_[std::move(key)] = puts.get_text();
  }
  for (auto& [rank, seat] : seats_) {
    if (std::exchange(seat.in_fence, false)) answer(seat, "barrier_out");
  }
}

void PmiServer::answer(const Seat& seat, std::string_view reply) {
  if (!seat.inlet || !seat.inlet->is_open()) return;
  const std::string line = fmt::format("cmd={}\n", reply);
  // A client waits for each reply, so there is room. One that has gone is no error.
  if (send(seat.inlet->fd(), line.data(), line.size(), MSG_NOSIGNAL) < 0 && errno == EAGAIN) {
    fail("rank {} does not read the replies to its PMI requests", seat.rank);
  }
}

}  // namespace railmpi::launcher
