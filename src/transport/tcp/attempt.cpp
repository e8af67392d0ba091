#include "transport/tcp/attempt.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

// A listener that is crowded, or has waited long for the Hello, hangs up on good callers too.
constexpr int kMaxDials = 4;
constexpr Duration kRedialPause = std::chrono::milliseconds(20);

std::uint16_t port_for(const fabric::Address& address, ByteView address_bytes) {
  if (address_bytes.size() != sizeof(ListenAddress)) return 0;
  const auto endpoint_address = ByteReader(address_bytes).get<ListenAddress>();
  return address.is_ipv4() ? endpoint_address.ipv4_port : endpoint_address.ipv6_port;
}

std::string_view why_refused(Verdict verdict) {
  switch (verdict) {
    case Verdict::kWrongJob: return "a rank of another job answered";
    case Verdict::kWrongRank: return "another rank answered";
    case Verdict::kWrongAddress: return "the call was passed on to another address or port";
    case Verdict::kNoDescriptors:
      return "the peer has too many open files (each peer takes one: raise `ulimit -n`)";
    default: return "the peer refused";
  }
}

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Attempt::Attempt(const RailContext& context, Owner& owner, const Patience& patience,
                 const Hello& hello, fabric::TcpRail rail, ByteView peer_address)
    : loop_(context.loop),
      secret_(context.secret_for(hello.to)),
      owner_(owner),
      patience_(patience),
      hello_(hello),
      rail_(std::move(rail)),
      port_(port_for(rail_.ends[1].address, peer_address)),
      timer_(loop_, [this] { on_timer(); }) {
  rail_.ends[1].interface.copy(hello_.interface.data(), hello_.interface.size());
  hello_.address = rail_.ends[1].address;
  hello_.port = port_;
  if (port_ == 0) {
    give_up("the peer does not listen in that address family");
  } else {
    dial();
  }
}

Reach Attempt::reach() const {
  if (step_ != Step::kAwaitingChallenge && step_ != Step::kAwaitingAnswer) return final_reach_;
  return delivery_on(socket_) == Delivery::kDone ? Reach::kHostWaits : Reach::kNothing;
}

// A firewall may also let the connection come about, and then drop its data.
void Attempt::hurry() {
  if (!socket_ || (is_connected(socket_) && delivery_on(socket_) != Delivery::kUnanswered)) return;
  give_up_unheard(loop_.now() - dialled_at_);
}

void Attempt::dial() {
  ++dials_;
  dialled_at_ = loop_.now();
  received_ = 0;
  enter(Step::kConnecting, patience_.connect);
  try {
    hello_.nonce = Nonce::fresh();
    hello_.proof = proof_of(hello_, secret_);
    socket_ = start_connecting(rail_, port_);
    watch_.emplace(loop_, socket_.get(), Readiness::kWritable, Urgency::kControl,
                   [this] { on_connected(); });
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void Attempt::on_connected() {
  if (const int error = pending_error(socket_); error != 0) {
    return give_up(explain(error), error == ECONNREFUSED ? Reach::kHostRefuses : Reach::kNothing);
  }
  if (!send_greeting(socket_, bytes_of(hello_))) {
    // A watch may fire early, while the connect is still under way.
    if (!is_transient(errno)) dial_again(explain(errno));
    return;
  }
  enter(Step::kAwaitingChallenge, patience_.answer);
  watch_.emplace(loop_, socket_.get(), Readiness::kReadable, Urgency::kControl,
                 [this] { on_readable(); });
}

void Attempt::on_readable() {
  // No more than the Answer, since frames may follow it.
  const MutableBytes rest = std::as_writable_bytes(std::span(&answer_, 1)).subspan(received_);
  const ssize_t size = recv(socket_.get(), rest.data(), rest.size(), 0);
  if (size < 0 && is_transient(errno)) return;
  if (size <= 0) return dial_again(size == 0 ? "the other end hung up" : explain(errno));
  received_ += size;

  const Preamble& preamble = answer_.preamble;
  if (preamble.magic != kAnswerPreamble.magic) return give_up("what answered is not RailMPI");
  if (received_ >= sizeof preamble && preamble.version != kWireVersion) {
    return give_up(fmt::format(
        "the peer speaks wire version {} and this rank {}: install one RailMPI on both hosts",
        preamble.version, kWireVersion));
  }
  if (received_ == sizeof answer_) on_answer();
}

void Attempt::on_answer() {
  const bool is_challenge = answer_.verdict == Verdict::kChallenge;
  if (!is_challenge && answer_.verdict != Verdict::kAccepted) {
    return give_up(why_refused(answer_.verdict));
  }
  if (is_challenge == awaits_answer() || answer_.proof != proof_of(answer_, hello_, secret_)) {
    return give_up("what answered cannot prove that it belongs to this job");
  }
  if (is_challenge) {
    step_ = Step::kAwaitingAnswer;
    received_ = 0;
    const Proof response = response_to(answer_, hello_, secret_);
    if (!send_greeting(socket_, bytes_of(response))) dial_again(explain(errno));
    return;
  }
  watch_.reset();
  owner_.on_answered(hello_.to, std::move(socket_), rail_.ends[0].interface, answer_.withdrawn);
}

void Attempt::on_timer() {
  switch (step_) {
    case Step::kConnecting: return give_up_unheard(patience_.connect);
    case Step::kAwaitingChallenge:
    case Step::kAwaitingAnswer:
      return give_up(
          fmt::format("connected, but had no answer in {} s", in_seconds(patience_.answer)),
          reach());
    case Step::kPausing: return dial();
    case Step::kFailing: return owner_.on_failed(hello_.to, std::move(failure_));
  }
}

void Attempt::give_up_unheard(Duration waited) {
  give_up(fmt::format("no reply in {:.3g} s (is a firewall in the way?)", in_seconds(waited)));
}

void Attempt::dial_again(std::string_view reason) {
  if (dials_ == kMaxDials) return give_up(reason);
  enter(Step::kPausing, dials_ * kRedialPause);
  socket_ = Fd();
}

// Through the timer, because the owner must not hear of it from within its own call.
void Attempt::give_up(std::string_view reason, Reach reach) {
  final_reach_ = reach;
  failure_ = fmt::format("TCP from {} to {} port {}: {}", rail_.ends[0].address.to_string(),
                         rail_.ends[1].address.to_string(), port_, reason);
  enter(Step::kFailing, Duration::zero());
  socket_ = Fd();
}

void Attempt::enter(Step step, Duration limit) {
  step_ = step;
  watch_.reset();
  timer_.start(limit);
}

}  // namespace railmpi::transport::tcp
