#include "launcher/output/console.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/system/thread.hpp"
#include "bootstrap/io.hpp"
#include "launcher/output/output_files.hpp"

namespace railmpi::launcher {
namespace {

using namespace std::chrono_literals;

constexpr int kNobody = -1;
constexpr std::size_t kFileSink = 2;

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
  // `body` runs in the thread, and writes to its socket what `on_failure` is to get.
  Sink(Console& console, std::function<void(int socket)> body,
       std::function<void(ByteView)> on_failure, SocketPair pair = {})
      : outlet(console.loop_, duplicate(pair.ours.get()), console.listener_.on_room),
        result(console.loop_, std::move(pair.ours), [tell = std::move(on_failure)](ByteView cause) {
          if (!cause.empty()) tell(cause);
        }) {
    start_relay("output", std::move(pair.theirs), std::move(body));
  }

  Outlet outlet;
  // Ends when the thread does, after the cause if it failed.
  Inlet result;
  // The rank whose line is unfinished.
  int writer = kNobody;
};

Console::Console(EventLoop& loop, OutputChoices choices, Listener listener)
    : loop_(loop),
      choices_(std::move(choices)),
      listener_(std::move(listener)),
      merged_(is_same_file(STDOUT_FILENO, STDERR_FILENO)) {}

Console::~Console() = default;

void Console::add_writer(const Writer& writer) {
  if (!choices_.makes_all_files) return;
  write_to_file(Stream::kOut, writer, {});
  if (!choices_.merges) write_to_file(Stream::kErr, writer, {});
}

void Console::write(Stream stream, const Writer& writer, ByteView bytes) {
  if (bytes.empty()) return;
  stream = stream_for_ranks(stream);
  if (!choices_.files[static_cast<std::size_t>(stream)].empty()) {
    write_to_file(stream, writer, bytes);
    if (!choices_.copies) return;
  }
  Sink& to = sink(sink_index(stream));
  if (choices_.prefix.empty()) {
    to.outlet.write(bytes);
  } else {
    to.outlet.write(text_bytes(with_prefixes(stream, writer, bytes, to.writer)));
  }
  to.writer = bytes_text(bytes).ends_with('\n') ? kNobody : writer.tag;
}

void Console::write_to_file(Stream stream, const Writer& writer, ByteView bytes) {
  const std::string path = fill_pattern(choices_.files[static_cast<std::size_t>(stream)], writer,
                                        stream == Stream::kErr, start_time_);
  Outlet& outlet = sink(kFileSink).outlet;
  if (choices_.prefix.empty() || bytes.empty()) return outlet.write(file_record(path, bytes));
  const auto unfinished = unfinished_in_file_.extract(path);
  const std::string text =
      with_prefixes(stream, writer, bytes, unfinished ? unfinished.mapped() : kNobody);
  outlet.write(file_record(path, text_bytes(text)));
  if (!text.ends_with('\n')) unfinished_in_file_.emplace(path, writer.tag);
}

std::string Console::with_prefixes(Stream stream, const Writer& writer, ByteView bytes,
                                   int unfinished) const {
  const std::string prefix =
      fill_pattern(choices_.prefix, writer, stream == Stream::kErr, std::time(nullptr));
  std::string text = unfinished == kNobody || unfinished == writer.tag ? "" : "\n";
  bool starts_line = unfinished != writer.tag;
  for (const char c : bytes_text(bytes)) {
    if (starts_line) text += prefix;
    text += c;
    starts_line = c == '\n';
  }
  return text;
}

void Console::say(std::string_view lines) {
  Sink& to = sink(sink_index(Stream::kErr));
  if (std::exchange(to.writer, kNobody) != kNobody) to.outlet.write(text_bytes("\n"));
  to.outlet.write(text_bytes(lines));
}

bool Console::has_room(Stream stream) const {
  const auto is_clear = [this](std::size_t index) {
    return !sinks_[index] || sinks_[index]->outlet.backlog() < kMostUnconfirmed;
  };
  return is_clear(sink_index(stream_for_ranks(stream))) && is_clear(kFileSink);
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

Console::Sink& Console::sink(std::size_t index) {
  auto& to = sinks_[index];
  if (to) return *to;
  if (index == kFileSink) {
    to = std::make_unique<Sink>(
        *this,
        [](int socket) { bootstrap::write_all(socket, text_bytes(write_file_records(socket))); },
        [this](ByteView line) { listener_.on_file_failure(bytes_text(line)); });
    return *to;
  }
  const auto stream = static_cast<Stream>(index);
  to = std::make_unique<Sink>(
      *this,
      [target = stream == Stream::kOut ? STDOUT_FILENO : STDERR_FILENO](int socket) {
        if (const int error = copy_stream(socket, target)) {
          bootstrap::write_all(socket, bytes_of(error));
        }
      },
      [this, stream](ByteView error) {
        listener_.on_failure(stream, ByteReader(error).get<int>());
      });
  return *to;
}

}  // namespace railmpi::launcher
