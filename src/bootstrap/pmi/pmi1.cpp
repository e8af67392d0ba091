// PMI-1's wire protocol, which Hydra, Flux and `srun --mpi=pmi2` serve: lines of key=value fields,
// with one reply to each request.

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <optional>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "bootstrap/hex.hpp"
#include "bootstrap/io.hpp"
#include "bootstrap/pmi/crash_guard.hpp"
#include "bootstrap/pmi/pmi.hpp"

namespace railmpi::bootstrap {
namespace {

// Slurm takes one read of 1024 bytes for one request.
constexpr std::size_t kLongestRequest = 1000;
constexpr std::size_t kLongestReply = 64 * kKiB;
constexpr std::size_t kLongestKey = 32;
// Ends each part of a value, and so no part is empty.
constexpr char kMoreParts = '+';
constexpr char kLastPart = '.';

int number_field(std::string_view line, std::string_view name, int least, int otherwise) {
  return static_cast<int>(parse_integer(pmi_field(line, name), least, INT_MAX).value_or(otherwise));
}

bool succeeded(std::string_view reply) { return number_field(reply, "rc", INT_MIN, 0) == 0; }

std::string part_name(int rank, std::string_view key, int part) {
  return fmt::format("{}-{}-{}", key, rank, part);
}

class Pmi1 final : public Pmi {
 public:
  Pmi1(EventLoop& loop, int socket, int rank, int size) : socket_(socket), place_{rank, size} {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    call("init pmi_version=1 pmi_subversion=1", "response_to_init");
    const std::size_t longest_value =
        number_field(call("get_maxes", "maxes"), "vallen_max", 1, 256);
    store_ = pmi_field(call("get_my_kvsname", "my_kvsname"), "kvsname");
    const std::size_t framing = put_request({}, {}).size() + kLongestKey + sizeof "cmd=\n";
    const std::size_t room =
        std::min(longest_value, kLongestRequest - std::min(framing, kLongestRequest));
    if (room < 16) fail("the launcher's PMI server leaves no room for values");
    part_size_ = room / 2 - 1;
    // Either may be -1, for unknown.
    place_.app_number = number_field(call("get_appnum", "appnum"), "appnum", 0, 0);
    place_.universe_size =
        number_field(call("get_universe_size", "universe_size"), "size", size, size);
    watch_.emplace(loop, socket, Readiness::kReadable, Urgency::kControl, [this] { receive(0); });
    // Other launchers end the job themselves when a task crashes.
    if (std::getenv("PMI_JOBID") != nullptr && std::getenv("SLURM_STEP_ID") != nullptr) {
      crash_guard_.emplace(socket, rank);
    }
  }

  Place place() const override { return place_; }

  void put(std::string_view key, ByteView value) override {
    int part = 0;
    do {
      const ByteView piece = value.first(std::min(value.size(), part_size_));
      value = value.subspan(piece.size());
      const std::string text = to_hex(piece) + (value.empty() ? kLastPart : kMoreParts);
      call(put_request(part_name(place_.rank, key, part++), text), "put_result");
    } while (!value.empty());
  }

  Bytes get(int rank, std::string_view key) override {
    Bytes value;
    for (int part = 0;; ++part) {
      const std::string name = part_name(rank, key, part);
      const std::string reply =
          call(fmt::format("get kvsname={} key={}", store_, name), "get_result");
      const std::string_view text = pmi_field(reply, "value");
      const bool is_last = text.ends_with(kLastPart);
      const std::optional<Bytes> piece = from_hex(text.substr(0, text.size() - 1));
      if (!piece || (!is_last && !text.ends_with(kMoreParts))) {
        fail("the launcher's PMI server garbled the value of {}", name);
      }
      value.insert(value.end(), piece->begin(), piece->end());
      if (is_last) return value;
    }
  }

  void enter_fence() override {
    send_request("barrier_in");
    in_fence_ = true;
  }
  bool in_fence() const override { return in_fence_; }
  void await_fence() override {
    while (in_fence_) receive(-1);
  }

  void finalize() override {
    watch_.reset();
    crash_guard_.reset();
    call("finalize", "finalize_ack");
  }

  void abort(int status) override {
    send_request(fmt::format("abort exitcode={}", status));
    crash_guard_.reset();
  }

 private:
  std::string put_request(std::string_view key, std::string_view value) const {
    return fmt::format("put kvsname={} key={} value={}", store_, key, value);
  }

  std::string call(std::string_view request, std::string_view expected) {
    send_request(request);
    while (!reply_) receive(-1);
    std::string reply = *std::exchange(reply_, std::nullopt);
    if (pmi_field(reply, "cmd") != expected || !succeeded(reply)) {
      fail("the launcher's PMI server answered {} to {}", in_quotes(reply),
           in_quotes(request.substr(0, request.find(" value="))));
    }
    return reply;
  }

  void send_request(std::string_view request) {
    // A peer's address may be wanted during a fence. Slurm must not find both requests in one read.
    if (in_fence_) wait_until_read(socket_.get(), SIOCOUTQ);
    if (!send_all(socket_.get(), text_bytes(fmt::format("cmd={}\n", request)))) hung_up();
  }

  [[noreturn]] void hung_up() const {
    if (!store_.empty()) exit_without_launcher(place_.rank);
    fail("the launcher's PMI server has hung up; it serves one MPI program in each task");
  }

  // `patience` is as for poll().
  void receive(int patience) {
    pollfd readable{socket_.get(), POLLIN, 0};
    if (poll(&readable, 1, patience) <= 0) return;
    std::array<char, 4 * kKiB> buffer;
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) return;
    if (size <= 0) hung_up();
    input_.append(buffer.data(), static_cast<std::size_t>(size));
    for (std::size_t end = input_.find('\n'); end != std::string::npos; end = input_.find('\n')) {
      take_line(input_.substr(0, end));
      input_.erase(0, end + 1);
    }
    if (input_.size() > kLongestReply) fail("the launcher's PMI server sent a line without end");
  }

  void take_line(std::string line) {
    if (pmi_field(line, "cmd") != "barrier_out") {
      reply_ = std::move(line);
    } else if (succeeded(line)) {
      in_fence_ = false;
    } else {
      fail("the launcher's PMI server could not complete a barrier: {}", in_quotes(line));
    }
  }

  Fd socket_;
  Place place_;
  std::string store_;
  std::size_t part_size_ = 0;
  std::string input_;
  std::optional<std::string> reply_;
  bool in_fence_ = false;
  std::optional<Watch> watch_;
  std::optional<CrashGuard> crash_guard_;
};

}  // namespace

std::string_view pmi_field(std::string_view line, std::string_view name) {
  for (const std::string_view word : split_words(line)) {
    const std::size_t equals = word.find('=');
    if (equals != std::string_view::npos && word.substr(0, equals) == name) {
      return word.substr(equals + 1);
    }
  }
  return {};
}

std::unique_ptr<Pmi> open_pmi1(EventLoop& loop, int socket, int rank, int size) {
  return std::make_unique<Pmi1>(loop, socket, rank, size);
}

}  // namespace railmpi::bootstrap
