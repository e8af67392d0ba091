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

int control(const Fd& epoll, int operation, Stream& stream) {
  epoll_event event{.events = stream.has_backlog() ? EPOLLIN | EPOLLOUT : std::uint32_t{EPOLLIN},
                    .data = {.ptr = &stream}};
  return epoll_ctl(epoll.get(), operation, stream.fd(), &event);
}

}  // namespace

Poller::Poller(EventLoop& loop)
    : epoll_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll set")),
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
  Stream* direct = nullptr;
  if (streams_.size() == 1) {
    direct = &streams_.front();
  } else if (streak_ >= kBusyStreak && ++turn_ % kTurns != 0) {
    direct = busy_;
  }
  return direct != nullptr && backlogs_ == 0 ? serve(*direct, true, false) : serve_ready();
}

void Poller::check_health() {
  for (Stream& stream : streams_) stream.check_for_silence();
}

void Poller::backlog_changed(Stream& stream) {
  // Changing an entry that exists allocates nothing, and so cannot fail.
  control(epoll_, EPOLL_CTL_MOD, stream);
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
  streak_ = busy_ == &stream ? std::min(streak_ + 1, kBusyStreak) : 1;
  busy_ = &stream;
  if (stream.ended()) remove(stream);
  return true;
}

void Poller::remove(Stream& stream) {
  // Closing would leave it in the set if a forked child had the socket too.
  control(epoll_, EPOLL_CTL_DEL, stream);
  busy_ = nullptr;
  streak_ = 0;
  streams_.remove_if([&](const Stream& each) { return &each == &stream; });
}

}  // namespace railmpi::transport::tcp
