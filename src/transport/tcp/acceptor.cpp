#include "transport/tcp/acceptor.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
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

// Reads more of `whole`, of which `received` bytes have come. False if the caller has hung up.
bool receive_more(const Fd& socket, MutableBytes whole, std::size_t& received) {
  const ssize_t size = recv(socket.get(), &whole[received], whole.size() - received, 0);
  if (size > 0) received += size;
  return size > 0 || (size < 0 && is_transient(errno));
}

}  // namespace

Acceptor::Acceptor(const RailContext& context, bool loopback_only, const Patience& patience,
                   std::function<void(Caller)> on_caller)
    : loop_(context.loop),
      self_(context.self),
      secret_(context.secret),
      pair_secrets_(context.pair_secrets),
      loopback_only_(loopback_only),
      patience_(patience),
      on_caller_(std::move(on_caller)),
      listening_(start_listening(loopback_only)),
      pause_(loop_, [this] { watch_listeners(); }),
      overdue_(loop_, [this] { drop_overdue(); }) {
  watch_listeners();
}

void Acceptor::listen_beyond_loopback() {
  if (!loopback_only_) return;
  ListeningSockets wider = start_listening(false);
  loopback_only_ = false;
  watches_.clear();
  pause_.stop();
  std::ranges::move(listening_.sockets, std::back_inserter(wider.sockets));
  listening_ = std::move(wider);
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
    stranger->deadline = loop_.now() + patience_.hello;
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
  const bool hung_up =
      !receive_more(stranger->socket, room_of(stranger->hello), stranger->received);
  if (hung_up || stranger->hello.preamble.magic != kHelloPreamble.magic) {
    strangers_.erase(stranger);
    return;
  }

  const std::optional<Verdict> verdict = judge(*stranger);
  if (!verdict) {
    if (stranger->watch) return;
    stranger->watch.emplace(loop_, stranger->socket.get(), Readiness::kReadable, Urgency::kControl,
                            [this, stranger] { listen_to(stranger); });
    if (!overdue_.running()) overdue_.start(patience_.hello);
    return;
  }

  stranger->watch.reset();
  Caller caller{std::move(stranger->socket), stranger->hello};
  strangers_.erase(stranger);
  if (verdict != Verdict::kChallenge) {
    refuse(caller.socket, *verdict);
  } else {
    challenge(std::move(caller));
  }
}

// None until enough has come. Another version's Hello may have another size.
std::optional<Verdict> Acceptor::judge(const Stranger& stranger) const {
  const Hello& hello = stranger.hello;
  if (stranger.received < sizeof(Preamble)) return std::nullopt;
  if (hello.preamble.version != kWireVersion) return Verdict::kWrongVersion;
  if (stranger.received < sizeof(Hello)) return std::nullopt;
  const Secret& secret = secret_for(hello.from, pair_secrets_, secret_);
  if (hello.proof != proof_of(hello, secret)) return Verdict::kWrongJob;
  if (hello.to != self_) return Verdict::kWrongRank;
  const bool dialled_here = hello.address == addresses_of(stranger.socket)[0] &&
                            hello.port == local_port(stranger.socket);
  return dialled_here ? Verdict::kChallenge : Verdict::kWrongAddress;
}

void Acceptor::drop_overdue() {
  const Instant now = loop_.now();
  while (!strangers_.empty() && strangers_.front().deadline <= now) strangers_.pop_front();
  if (!strangers_.empty()) overdue_.start(strangers_.front().deadline - now);
}

void Acceptor::challenge(Caller caller) {
  const Secret& secret = secret_for(caller.hello.from, pair_secrets_, secret_);
  const Answer answer =
      with_proof({.verdict = Verdict::kChallenge, .nonce = Nonce::fresh()}, caller.hello, secret);
  if (!send_greeting(caller.socket, bytes_of(answer))) return;
  const auto entry = challenged_.emplace(challenged_.end());
  entry->expected = response_to(answer, caller.hello, secret);
  entry->caller = std::move(caller);
  entry->watch.emplace(loop_, entry->caller.socket.get(), Readiness::kReadable, Urgency::kControl,
                       [this, entry] { take_response(entry); });
  entry->deadline.emplace(loop_, [this, entry] { challenged_.erase(entry); });
  entry->deadline->start(patience_.answer);
}

void Acceptor::take_response(std::list<Challenged>::iterator entry) {
  const bool is_open =
      receive_more(entry->caller.socket, room_of(entry->response), entry->received);
  if (is_open && entry->received < sizeof(Proof)) return;
  const bool is_proved = is_open && entry->response == entry->expected;
  entry->watch.reset();
  Caller caller = std::move(entry->caller);
  challenged_.erase(entry);
  if (is_proved) on_caller_(std::move(caller));
}

}  // namespace railmpi::transport::tcp
