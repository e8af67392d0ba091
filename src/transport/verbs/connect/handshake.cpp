#include "transport/verbs/connect/handshake.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "transport/verbs/connect/connector.hpp"

namespace railmpi::transport::verbs {
namespace {

constexpr Duration kFirstDelay = std::chrono::milliseconds(10);
constexpr int kMostDoublings = 6;
// A handshake is tried this often even past its deadline, since this process may have been stopped.
constexpr int kLeastTries = 8;

}  // namespace

Handshake::Handshake(Connector& connector, Port& port, PeerName peer, std::uint32_t peer_mailbox,
                     const QpPath& qp_path, Service service)
    : connector_(connector),
      port_(port),
      peer_(peer),
      peer_mailbox_(peer_mailbox),
      connection_(make_connection(qp_path, service)),
      timer_(connector.loop(), [this] { on_timeout(); }) {}

PortConnection& Handshake::make_connection(const QpPath& qp_path, Service service) {
  if (service == Service::kReliable) {
    return port_.open_data_path().add(qp_path, connector_.draw(), *this);
  }
  return port_.open_datagram_path(qp_path.local.pkey_index, connector_.quota())
      .add(peer_, qp_path, token_for(nonce_, connector_.secret_for(peer_)), connector_.draw(),
           *this);
}

void Handshake::join(const QpAddress& remote) {
  if (!connection_.is_datagram()) return static_cast<RcConnection&>(connection_).join(remote);
  static_cast<UdConnection&>(connection_)
      .join(remote, token_for(peer_nonce_, connector_.secret_for(peer_)), destination_);
}

void Handshake::ask(std::uint32_t epoch, Duration patience) {
  RAILMPI_ASSERT(!answering() && !connection_.remote());
  epoch_ = epoch;
  patience_ = patience;
}

void Handshake::answer(const QpAddress& remote, const Nonce& nonce) {
  RAILMPI_ASSERT(!answering());
  peer_nonce_ = nonce;
  asker_ = remote;
  // The answering end waits longer, so that the other never completes what this one has given up.
  start_repeating(2 * connector_.timeout());
}

void Handshake::on_accept(const QpAddress& remote, const Nonce& nonce) {
  if (connection_.halted() || !destination_) return;
  if (connection_.remote().value_or(remote) != remote) return;
  peer_nonce_ = nonce;
  try {
    if (!connection_.remote()) join(remote);
  } catch (const Error& error) {
    give_up(error.what());
    return;
  }
  // If there is no room for it now, the acceptance will come again.
  if (!connection_.is_datagram() &&
      !static_cast<RcConnection&>(connection_).post_proof(proof_note(nonce_, peer_nonce_))) {
    return;
  }
  send(MessageKind::kConfirm);
  connector_.succeed(*this);
}

void Handshake::on_confirm(const QpAddress& remote) {
  if (connection_.remote() == remote && !connection_.halted()) connector_.succeed(*this);
}

// The peer may have counted itself connected for a while, so any frames that have come go first.
void Handshake::on_decline() {
  was_declined_ = true;
  connection_.break_off("the peer declined");
}

void Handshake::on_broken(Connection& /*connection*/, std::string_view reason) {
  was_declined_ ? connector_.start_over(*this) : give_up(reason);
}

void Handshake::on_frame(Connection& from, ByteView frame) {
  if (!connection_.is_datagram() &&
      static_cast<RcConnection&>(connection_).peer_proof() != proof_note(peer_nonce_, nonce_)) {
    return give_up("what sent on the connection cannot prove that it belongs to this job");
  }
  connector_.succeed(*this).on_frame(from, frame);
}

// The datagrams have tied each nonce to a name, a queue pair and a path.
ProofNote Handshake::proof_note(const Nonce& of_sender, const Nonce& of_addressee) const {
  return ProofNote::of(connector_.secret_for(peer_), "ud note", of_sender, of_addressee);
}

void Handshake::give_up(std::string_view reason) {
  connection_.retire();
  port_.resolver().forget(connection_.qp_path());
  connector_.abandon(*this, reason);
}

void Handshake::start_repeating(Duration patience) {
  tries_ = 0;
  patience_ = patience;
  deadline_ = connector_.loop().now() + patience;
  repeat();
}

void Handshake::repeat() {
  if (destination_) {
    speak();
  } else if (!resolving_) {
    resolve();
  }
  // The jitter spreads out ranks whose datagrams overflowed one mailbox together.
  const Duration delay = kFirstDelay * (1 << std::min(tries_++, kMostDoublings));
  timer_.start(delay / 2 + Duration(connector_.draw() % delay.count()));
}

void Handshake::on_timeout() {
  connector_.end_turn(*this);
  if (tries_ < kLeastTries || connector_.loop().now() < deadline_) {
    repeat();
  } else if (!destination_) {
    give_up(resolution_failure_);
  } else if (answering()) {
    // The peer may count itself connected, so any frames that have come must still be delivered.
    connection_.break_off("the peer's request came, but no answer reached it");
  } else if (small_ones_pass_) {
    give_up(lost_at_full_size(connection_.qp_path()));
  } else {
    give_up(fmt::format("no answer to {} requests in {:g} s", tries_,
                        std::chrono::duration<double>(patience_).count()));
  }
}

void Handshake::resolve() {
  resolving_ = std::make_shared<Handshake*>(this);
  const auto done = [ticket = std::weak_ptr(resolving_)](const SharedAh& destination,
                                                         std::string_view failure) {
    if (ticket.expired()) return;
    Handshake& self = **ticket.lock();
    self.resolving_.reset();
    self.destination_ = destination;
    if (destination) return self.speak();
    self.resolution_failure_ = failure;
  };
  Resolver& resolver = port_.resolver();
  connection_.is_datagram() ? resolver.resolve(connection_.qp_path(), done)
                            : resolver.resolve_afresh(connection_.qp_path(), done);
}

// Connecting the queue pair would block on an unresolved address, so it is left until now.
void Handshake::speak() {
  if (connection_.halted()) return;
  try {
    if (asker_ && !connection_.remote()) join(*asker_);
  } catch (const Error& error) {
    send(MessageKind::kRefuse, error.what());
    return connection_.break_off(error.what());
  }
  send(asker_ ? MessageKind::kAccept : MessageKind::kRequest);
  if (!asker_ && tries_ >= kMostDoublings) send(MessageKind::kPing);
}

void Handshake::send(MessageKind kind, std::string_view reason) {
  Message message = connector_.message_to(peer_, kind, port_, connection_.qp_path());
  message.nonce = nonce_;
  message.echo = peer_nonce_;
  message.epoch = epoch_;
  message.service = connection_.service();
  message.is_replacement = is_replacement() ? 1 : 0;
  message.sender = connection_.local();
  message.addressee = connection_.remote().value_or(asker_.value_or(QpAddress{}));
  reason.copy(message.reason.data(), message.reason.size());
  message.proof = proof_of(message, connector_.secret_for(peer_));
  port_.mailbox().send(message, destination_, peer_mailbox_);
}

}  // namespace railmpi::transport::verbs
