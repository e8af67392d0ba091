#include "transport/tcp/acceptor.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>

namespace railmpi::transport::tcp {
namespace {

constexpr int kAcceptsPerCall = 32;
constexpr Duration kPause = std::chrono::milliseconds(100);

Fd accept_from(const Fd& listener) {
  return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

Fd any_descriptor() { return Fd(eventfd(0, EFD_CLOEXEC)); }

void refuse(const Fd& socket, Verdict verdict) {
  discard_input(socket);
  send_greeting(socket, bytes_of(Answer{.verdict = verdict}));
}

}  // namespace

Acceptor::Acceptor(const Context& context, bool loopback_only, Duration patience,
                   std::function<void(Caller)> on_caller)
    : loop_(context.loop),
      self_(context.self),
      secret_(context.secret),
      patience_(patience),
      on_caller_(std::move(on_caller)),
      listening_(start_listening(loopback_only)),
      pause_(loop_, [this] { watch_listeners(); }),
      overdue_(loop_, [this] { drop_overdue(); }) {
  watch_listeners();
}

void Acceptor::watch_listeners() {
  if (!reserve_) reserve_ = any_descriptor();
  for (const Fd& listener : listening_.sockets) {
    watches_.emplace_back(loop_, listener.get(), Readiness::kReadable, Urgency::kControl,
                          [this, &listener] { accept_some(listener); });
  }
}

void Acceptor::accept_some(const Fd& listener) {
  for (int i = 0; i < kAcceptsPerCall; ++i) {
    Fd socket = accept_from(listener);
    if (!socket) {
      const int error = errno;
      if (is_transient(error) || error == ECONNABORTED) return;
      if ((error == EMFILE || error == ENFILE) && make_room(listener)) return;
      // The listener stays readable, so watching it now would spin.
      watches_.clear();
      pause_.start(kPause);
      return;
    }
    if (strangers_.size() == kMaxStrangers) strangers_.pop_front();
    const auto stranger = strangers_.emplace(strangers_.end());
    stranger->socket = std::move(socket);
    stranger->deadline = loop_.now() + patience_;
    listen_to(stranger);
  }
}

// Frees a descriptor for the next caller, or else turns that caller away.
bool Acceptor::make_room(const Fd& listener) {
  if (!strangers_.empty()) {
    strangers_.pop_front();
    return true;
  }
  if (!reserve_) return false;
  reserve_ = Fd();
  bool cleared = true;
  if (const Fd socket = accept_from(listener)) {
    refuse(socket, Verdict::kNoDescriptors);
  } else {
    cleared = is_transient(errno);
  }
  reserve_ = any_descriptor();
  return cleared;
}

void Acceptor::listen_to(Strangers::iterator stranger) {
  const MutableBytes rest =
      std::as_writable_bytes(std::span(&stranger->hello, 1)).subspan(stranger->received);
  const ssize_t size = recv(stranger->socket.get(), rest.data(), rest.size(), 0);
  if (size > 0) stranger->received += size;
  const bool hung_up = size == 0 || (size < 0 && !is_transient(errno));
  if (hung_up || stranger->hello.preamble.magic != kHelloPreamble.magic) {
    strangers_.erase(stranger);
    return;
  }

  const std::optional<Verdict> verdict = judge(*stranger);
  if (!verdict) {
    if (stranger->watch) return;
    stranger->watch.emplace(loop_, stranger->socket.get(), Readiness::kReadable, Urgency::kControl,
                            [this, stranger] { listen_to(stranger); });
    if (!overdue_.running()) overdue_.start(patience_);
    return;
  }

  stranger->watch.reset();
  Caller caller{std::move(stranger->socket), stranger->hello};
  strangers_.erase(stranger);
  if (verdict != Verdict::kAccepted) {
    refuse(caller.socket, *verdict);
  } else {
    on_caller_(std::move(caller));
  }
}

// None until enough has come. Another version's Hello may have another size.
std::optional<Verdict> Acceptor::judge(const Stranger& stranger) const {
  const Hello& hello = stranger.hello;
  if (stranger.received < sizeof(Preamble)) return std::nullopt;
  if (hello.preamble.version != kWireVersion) return Verdict::kWrongVersion;
  if (stranger.received < sizeof(Hello)) return std::nullopt;
  if (hello.secret != secret_) return Verdict::kWrongJob;
  return hello.to == self_ ? Verdict::kAccepted : Verdict::kWrongRank;
}

void Acceptor::drop_overdue() {
  const Instant now = loop_.now();
  while (!strangers_.empty() && strangers_.front().deadline <= now) strangers_.pop_front();
  if (!strangers_.empty()) overdue_.start(strangers_.front().deadline - now);
}

}  // namespace railmpi::transport::tcp
