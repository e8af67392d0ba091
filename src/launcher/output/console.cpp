#include "launcher/output/console.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/system/thread.hpp"
#include "bootstrap/io.hpp"

namespace railmpi::launcher {
namespace {

using namespace std::chrono_literals;

constexpr int kNobody = -1;

// The thread blocks SIGTTIN, so in the background a read of the terminal fails instead of stopping
// us.
bool is_in_background(int fd) {
  const pid_t foreground = tcgetpgrp(fd);
  return foreground > 0 && foreground != getpgrp();
}

// Copies until `from` ends. Returns why `to` failed, if it did.
int copy_stream(int from, int to) {
  std::array<std::byte, kChunk> buffer;
  for (;;) {
    const ssize_t size = read(from, buffer.data(), buffer.size());
    if (size > 0) {
      if (!bootstrap::write_all(to, {buffer.data(), static_cast<std::size_t>(size)})) return errno;
    } else if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd readable{from, POLLIN, 0};
      poll(&readable, 1, -1);
    } else if (size < 0 && errno == EIO && is_in_background(from)) {
      std::this_thread::sleep_for(200ms);
    } else {
      return 0;
    }
  }
}

// The thread owns all that it uses, so mpiexec can exit while it is blocked.
void start_relay(const char* name, Fd socket, std::function<void(int socket)> body) {
  const auto shared = std::make_shared<Fd>(std::move(socket));
  const BackgroundThread detached(name, [shared, body = std::move(body)] { body(shared->get()); });
}

bool is_same_file(int a, int b) {
  struct stat first {};
  struct stat second {};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

Fd relay_standard_input() {
  SocketPair pair;
  start_relay("stdin", std::move(pair.theirs),
              [](int socket) { copy_stream(STDIN_FILENO, socket); });
  return std::move(pair.ours);
}

struct Console::Sink {
  Sink(Console& console, Stream stream, SocketPair pair = {})
      : outlet(console.loop_, duplicate(pair.ours.get()), console.listener_.on_room),
        result(console.loop_, std::move(pair.ours), [&console, stream](ByteView error) {
          if (!error.empty()) console.listener_.on_failure(stream, ByteReader(error).get<int>());
        }) {
    const int target = stream == Stream::kOut ? STDOUT_FILENO : STDERR_FILENO;
    start_relay("output", std::move(pair.theirs), [target](int socket) {
      if (const int error = copy_stream(socket, target)) {
        bootstrap::write_all(socket, bytes_of(error));
      }
    });
  }

  Outlet outlet;
  // Ends when the thread does, after an errno if it failed.
  Inlet result;
  // The rank whose line is unfinished.
  int writer = kNobody;
};

Console::Console(EventLoop& loop, bool tag_output, Listener listener)
    : loop_(loop),
      tag_output_(tag_output),
      listener_(std::move(listener)),
      merged_(is_same_file(STDOUT_FILENO, STDERR_FILENO)) {}

Console::~Console() = default;

void Console::write(Stream stream, int rank, ByteView bytes) {
  if (bytes.empty()) return;
  Sink& to = sink(stream);
  if (tag_output_) {
    const std::string tag = fmt::format("[{}] ", rank);
    std::string tagged = to.writer == kNobody || to.writer == rank ? "" : "\n";
    bool starts_line = to.writer != rank;
    for (const char c : bytes_text(bytes)) {
      if (starts_line) tagged += tag;
      tagged += c;
      starts_line = c == '\n';
    }
    to.outlet.write(text_bytes(tagged));
  } else {
    to.outlet.write(bytes);
  }
  to.writer = bytes_text(bytes).ends_with('\n') ? kNobody : rank;
}

void Console::say(std::string_view lines) {
  Sink& to = sink(Stream::kErr);
  if (std::exchange(to.writer, kNobody) != kNobody) to.outlet.write(text_bytes("\n"));
  to.outlet.write(text_bytes(lines));
}

bool Console::has_room(Stream stream) const {
  const auto& to = sinks_[sink_index(stream)];
  return !to || to->outlet.backlog() < kMostUnconfirmed;
}

void Console::close_when_written() {
  for (const auto& to : sinks_) {
    if (to) to->outlet.close_when_written();
  }
}

bool Console::is_open() const {
  return std::any_of(sinks_.begin(), sinks_.end(),
                     [](const auto& to) { return to && to->result.is_open(); });
}

std::size_t Console::sink_index(Stream stream) const {
  return merged_ || stream == Stream::kOut ? 0 : 1;
}

Console::Sink& Console::sink(Stream stream) {
  auto& to = sinks_[sink_index(stream)];
  if (!to) to = std::make_unique<Sink>(*this, merged_ ? Stream::kOut : stream);
  return *to;
}

}  // namespace railmpi::launcher
