#include "transport/tcp/poller.hpp"

#include <sys/epoll.h>

#include <array>

namespace railmpi::transport::tcp {
namespace {

constexpr std::size_t kSharedBufferSize = 256 * kKiB;
constexpr std::size_t kStreamsPerPoll = 32;
// A stream that has had work this many times in a row is read without asking epoll first,
constexpr unsigned kBusyStreak = 4;
// except on one poll in this many, which is the others' turn.
constexpr unsigned kTurns = 4;
// After this many it leaves the set. To leave and return costs what some ten packets save.
constexpr unsigned kLongStreak = 64;
constexpr Duration kRetryWatching = std::chrono::milliseconds(1);

int control(const Fd& epoll, int operation, Stream& stream) {
  epoll_event event{.events = stream.has_backlog() ? EPOLLIN | EPOLLOUT : std::uint32_t{EPOLLIN},
                    .data = {.ptr = &stream}};
  return epoll_ctl(epoll.get(), operation, stream.fd(), &event);
}

}  // namespace

Poller::Poller(EventLoop& loop, std::size_t push_limit)
    : push_limit_(push_limit),
      epoll_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll set")),
      shared_buffer_(Mapping::anonymous(kSharedBufferSize)),
      watch_(loop, epoll_.get(), Readiness::kReadable, Urgency::kData, [this] { serve_ready(); }) {}

Stream& Poller::add(Fd socket, PeerName peer, std::string interface, std::uint64_t epoch) {
  std::list<Stream> added;
  Stream& stream = added.emplace_back(*this, std::move(socket), peer, std::move(interface), epoch);
  if (control(epoll_, EPOLL_CTL_ADD, stream) != 0) fail_errno("cannot watch a TCP connection");
  streams_.splice(streams_.end(), added);
  return stream;
}

bool Poller::poll() {
  if (streams_.empty()) return false;  // RDMA has taken over again
  if (unwatched_ != nullptr) return serve_unwatched();
  Stream* direct = nullptr;
  if (streams_.size() == 1) {
    direct = &streams_.front();
  } else if (streak_ >= kBusyStreak && ++turn_ % kTurns != 0) {
    direct = busy_;
  }
  if (!(direct != nullptr && backlogs_ == 0 ? serve(*direct, true, false) : serve_ready()))
    return false;
  // Only in a poll that had work, after which any thread that sleeps wakes and arms again.
  if (streak_ == kLongStreak && control(epoll_, EPOLL_CTL_DEL, *busy_) == 0) unwatched_ = busy_;
  return true;
}

bool Poller::serve_unwatched() {
  const bool is_others_turn = streams_.size() > 1 && (backlogs_ != 0 || ++turn_ % kTurns == 0);
  const bool happened = serve(*unwatched_, true, true);
  if (!is_others_turn || !serve_ready()) return happened;
  watch_all();
  return true;
}

Duration Poller::arm() {
  watch_all();
  return unwatched_ == nullptr ? kForever : kRetryWatching;
}

void Poller::watch_all() {
  streak_ = std::min(streak_, kBusyStreak);
  if (unwatched_ != nullptr && control(epoll_, EPOLL_CTL_ADD, *unwatched_) == 0)
    unwatched_ = nullptr;
}

void Poller::check_health() {
  for (Stream& stream : streams_) stream.check_for_silence();
}

void Poller::backlog_changed(Stream& stream) {
  // Changing an entry that exists allocates nothing, and so cannot fail.
  if (&stream != unwatched_) control(epoll_, EPOLL_CTL_MOD, stream);
  if (stream.has_backlog()) {
    ++backlogs_;
  } else {
    --backlogs_;
  }
}

bool Poller::serve_ready() {
  std::array<epoll_event, kStreamsPerPoll> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  bool happened = false;
  for (int i = 0; i < count; ++i) {
    // A hang-up or an error shows when the socket is read.
    const std::uint32_t ready = events[i].events;
    happened |= serve(*static_cast<Stream*>(events[i].data.ptr), (ready & ~EPOLLOUT) != 0,
                      (ready & EPOLLOUT) != 0);
  }
  return happened;
}

bool Poller::serve(Stream& stream, bool readable, bool writable) {
  if (!stream.serve(readable, writable, shared_buffer_.bytes())) return false;
  streak_ = busy_ == &stream ? std::min(streak_ + 1, kLongStreak) : 1;
  busy_ = &stream;
  if (stream.ended()) remove(stream);
  return true;
}

void Poller::remove(Stream& stream) {
  // Closing would leave it in the set if a forked child had the socket too.
  control(epoll_, EPOLL_CTL_DEL, stream);
  if (unwatched_ == &stream) unwatched_ = nullptr;
  busy_ = nullptr;
  streak_ = 0;
  streams_.remove_if([&](const Stream& each) { return &each == &stream; });
}

}  // namespace railmpi::transport::tcp
