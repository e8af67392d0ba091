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
                     const QpPath& qp_path)
    : connector_(connector),
      port_(port),
      peer_(peer),
      peer_mailbox_(peer_mailbox),
      connection_(port.open_data_path().add(qp_path, connector.draw(), *this)),
      timer_(connector.loop(), [this] { on_silence(); }) {}

void Handshake::ask(std::uint32_t epoch, Duration patience) {
  RAILMPI_ASSERT(!answering() && !connection_.remote());
  epoch_ = epoch;
  start_repeating(patience);
}

void Handshake::answer(const QpAddress& remote, const Nonce& nonce) {
  RAILMPI_ASSERT(!answering());
  peer_nonce_ = nonce;
  asker_ = remote;
  // The answering end waits longer, so that the other never completes what this one has given up.
  start_repeating(2 * connector_.timeout());
}

void Handshake::on_accept(const QpAddress& remote, const Nonce& nonce) {
  if (connection_.halted()) return;
  try {
    if (!connection_.remote()) connection_.join(remote);
  } catch (const Error& error) {
    give_up(error.what());
    return;
  }
  if (connection_.remote() != remote) return;
  peer_nonce_ = nonce;
  // If there is no room for it now, the acceptance will come again.
  if (!connection_.post_proof(proof_note(nonce_, peer_nonce_))) return;
  send(MessageKind::kConfirm);
  connector_.succeed(*this);
}

void Handshake::on_confirm(const QpAddress& remote) {
  if (connection_.remote() == remote && !connection_.halted()) connector_.succeed(*this);
}

void Handshake::on_frame(Connection& from, ByteView frame) {
  if (connection_.peer_proof() != proof_note(peer_nonce_, nonce_)) {
    return give_up("what sent on the connection cannot prove that it belongs to this job");
  }
  connector_.succeed(*this).on_frame(from, frame);
}

// The datagrams have tied each nonce to a name, a queue pair and a path.
ProofNote Handshake::proof_note(const Nonce& of_sender, const Nonce& of_addressee) const {
  return ProofNote::of(connector_.secret(), "ud note", of_sender, of_addressee);
}

void Handshake::give_up(std::string_view reason) {
  port_.data_path()->retire(connection_);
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

void Handshake::on_silence() {
  if (tries_ < kLeastTries || connector_.loop().now() < deadline_) {
    repeat();
  } else if (!destination_) {
    give_up(resolution_failure_);
  } else if (answering()) {
    // The peer may count itself connected, so any frames that have come must still be delivered.
    port_.data_path()->break_off(connection_, "the peer's request came, but no answer reached it");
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
  port_.resolver().resolve(connection_.qp_path(), done);
}

// Connecting the queue pair would block on an unresolved address, so it is left until now.
void Handshake::speak() {
  if (connection_.halted()) return;
  try {
    if (asker_ && !connection_.remote()) connection_.join(*asker_);
  } catch (const Error& error) {
    send(MessageKind::kRefuse, error.what());
    return port_.data_path()->break_off(connection_, error.what());
  }
  send(asker_ ? MessageKind::kAccept : MessageKind::kRequest);
  if (!asker_ && tries_ >= kMostDoublings) send(MessageKind::kPing);
}

void Handshake::send(MessageKind kind, std::string_view reason) {
  Message message = connector_.message_to(peer_, kind, port_, connection_.qp_path());
  message.nonce = nonce_;
  message.echo = peer_nonce_;
  message.epoch = epoch_;
  message.sender = connection_.local();
  message.addressee = connection_.remote().value_or(asker_.value_or(QpAddress{}));
  reason.copy(message.reason.data(), message.reason.size());
  message.proof = proof_of(message, connector_.secret());
  port_.mailbox().send(message, destination_, peer_mailbox_);
}

}  // namespace railmpi::transport::verbs
