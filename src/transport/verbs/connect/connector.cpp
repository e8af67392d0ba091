#include "transport/verbs/connect/connector.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "base/debug_log.hpp"

namespace railmpi::transport::verbs {

Connector::Connector(RailProvider& network, const RailContext& context, OnUnreached on_unreached)
    : network_(network),
      context_(context),
      on_unreached_(std::move(on_unreached)),
      random_state_(context.loop.now().time_since_epoch().count() ^
                    (std::uint64_t{context.self.rank} << 32)),
      failure_timer_(context.loop, [this] { tell_failures(); }) {}

void Connector::connect(Port& port, PeerName peer, std::uint32_t peer_mailbox,
                        const QpPath& qp_path, const fabric::RdmaRail& rail) {
  if (Handshake* under_way = find_on_rail(port, peer, qp_path)) return under_way->want(rail);
  Handshake& handshake = begin(port, peer, peer_mailbox, qp_path);
  handshake.want(rail);
  handshake.ask(++last_epoch_, patience_with(peer));
}

void Connector::forget(const Port& port) {
  std::erase_if(answered_epochs_,
                [&](const auto& entry) { return std::get<0>(entry.first) == &port; });
}

void Connector::forget(PeerName peer) {
  std::erase_if(answered_epochs_,
                [&](const auto& entry) { return std::get<1>(entry.first) == peer; });
  unreached_.erase(peer);
}

void Connector::on_message(Port& port, const Message& message) {
  const bool is_ours = message.magic == Message::kMagic && message.version == kWireVersion &&
                       message.to == context_.self && message.proof == proof_of(message, secret());
  if (!is_ours || !port.mailbox().serves(message.qp_path.remote.pkey_index)) return;
  if (message.kind == MessageKind::kRequest) {
    on_request(port, message);
  } else if (message.kind == MessageKind::kPing) {
    reply(port, message, MessageKind::kPong, {});
  } else {
    on_answer(port, message);
  }
}

void Connector::on_request(Port& port, const Message& request) {
  const QpPath qp_path = request.qp_path.reversed();
  std::uint32_t& answered = answered_epochs_[{&port, request.from, qp_path.identity()}];
  if (request.epoch <= answered) return;  // our answer is repeated on its own timer

  Handshake* handshake = find_on_rail(port, request.from, qp_path);
  // One that is answering has an older request, which the peer has given up.
  const bool is_outdated =
      handshake != nullptr &&
      (handshake->answering() || !handshake->reaches(request.mailbox, qp_path.remote));
  Handshake* outdated = is_outdated ? std::exchange(handshake, nullptr) : nullptr;
  try {
    if (handshake == nullptr) handshake = &begin(port, request.from, request.mailbox, qp_path);
  } catch (const Error& error) {
    return reply(port, request, MessageKind::kRefuse, error.what());
  }
  handshake->answer(request.sender, request.nonce);
  answered = request.epoch;
  if (outdated != nullptr) {
    if (outdated->wanted()) handshake->want(*outdated->wanted());
    port.data_path()->retire(outdated->connection());
    erase(*outdated);
  }
}

void Connector::on_answer(Port& port, const Message& answer) {
  Handshake* handshake = find(port, answer.from, [&](const RcConnection& connection) {
    return connection.local() == answer.addressee;
  });
  if (handshake == nullptr) {
    if (answer.kind == MessageKind::kAccept) confirm_again(port, answer);
    return;
  }
  if (answer.echo != handshake->nonce()) return;
  if (answer.kind == MessageKind::kAccept) {
    // If the peer asked too, this answer settles its request, which may still be on its way.
    std::uint32_t& answered =
        answered_epochs_[{&port, answer.from, answer.qp_path.reversed().identity()}];
    answered = std::max(answered, answer.epoch);
    handshake->on_accept(answer.sender, answer.nonce);
  } else if (answer.kind == MessageKind::kConfirm) {
    handshake->on_confirm(answer.sender);
  } else if (answer.kind == MessageKind::kPong) {
    handshake->on_pong();
  } else if (answer.kind == MessageKind::kRefuse && !handshake->answering()) {
    const std::string_view reason(answer.reason.data(), answer.reason.size());
    handshake->give_up(fmt::format("the peer refused: {}", reason.substr(0, reason.find('\0'))));
  }
}

void Connector::confirm_again(Port& port, const Message& accept) {
  DataPath* path = port.data_path();
  const RcConnection* connection = path != nullptr ? path->find(accept.addressee.number) : nullptr;
  if (connection != nullptr && connection->remote() == accept.sender) {
    reply(port, accept, MessageKind::kConfirm, {});
  }
}

void Connector::reply(Port& port, const Message& to, MessageKind kind, std::string_view reason) {
  // A reply that cannot be sent is as good as lost: the peer will ask again.
  if (port.problem_with(to.qp_path.reversed())) return;
  Message message = message_to(to.from, kind, port, port.locate(to.qp_path.reversed()));
  message.sender = to.addressee;
  message.addressee = to.sender;
  message.nonce = to.echo;
  message.echo = to.nonce;
  reason.copy(message.reason.data(), message.reason.size());
  message.proof = proof_of(message, secret());
  port.resolver().resolve(message.qp_path, [&port, message, mailbox = to.mailbox](
                                               const SharedAh& destination, std::string_view) {
    if (destination) port.mailbox().send(message, destination, mailbox);
  });
}

Message Connector::message_to(PeerName peer, MessageKind kind, Port& port,
                              const QpPath& qp_path) const {
  Message message;
  message.kind = kind;
  message.from = context_.self;
  message.to = peer;
  message.mailbox = port.mailbox().number_on(qp_path.local.pkey_index);
  message.qp_path = qp_path;
  return message;
}

Receiver& Connector::succeed(Handshake& handshake) {
  const PeerName peer = handshake.peer();
  RcConnection& connection = handshake.connection();
  erase(handshake);
  return hand_over(peer, connection);
}

Receiver& Connector::hand_over(PeerName peer, RcConnection& connection) {
  RAILMPI_ASSERT(connection.remote().has_value());
  RAILMPI_LOG(kRails, "queue pair {:#x} on {} is connected to {:#x} of rank {}",
              connection.local().number, connection.label().device, connection.remote()->number,
              peer.rank);
  end_look_up(peer, connection.qp_path());
  unreached_.erase(peer);
  connection.deliver_to(context_.listener.on_connected(network_, peer, connection));
  return connection.receiver();
}

void Connector::abandon(Handshake& handshake, std::string_view reason) {
  if (const auto& rail = handshake.wanted()) report_unreached(handshake.peer(), *rail, reason);
  erase(handshake);
}

bool Connector::end_look_up(PeerName peer, const QpPath& qp_path) {
  for (auto [entry, end] = looking_up_.equal_range(peer); entry != end; ++entry) {
    if (!entry->second.same_ends(qp_path)) continue;
    looking_up_.erase(entry);
    return true;
  }
  return false;
}

void Connector::report_unreached(PeerName peer, const fabric::RdmaRail& rail,
                                 std::string_view reason) {
  unreached_.insert(peer);
  on_unreached_(rail);
  report_failure(peer, rail, std::string(reason));
}

void Connector::report_failure(PeerName peer, const fabric::RdmaRail& rail, std::string reason) {
  RAILMPI_LOG(kRails, "the handshake with rank {} on {}:{} failed: {}", peer.rank,
              rail.ends[0].device, rail.ends[0].port, reason);
  failures_.push_back({peer, rail, std::move(reason)});
  failure_timer_.start({});
}

void Connector::tell_failures() {
  for (const auto& [peer, rail, reason] : std::exchange(failures_, {})) {
    context_.listener.on_connect_failed(network_, peer, rail, reason);
  }
}

std::uint32_t Connector::draw() {
  // Knuth's linear congruential generator for 64 bits, whose upper half is the good one.
  random_state_ = random_state_ * 6364136223846793005U + 1442695040888963407U;
  return static_cast<std::uint32_t>(random_state_ >> 32);
}

Handshake& Connector::begin(Port& port, PeerName peer, std::uint32_t peer_mailbox,
                            const QpPath& qp_path) {
  qp_path.verify();
  const auto entry = handshakes_.emplace(
      std::piecewise_construct, std::tuple(peer),
      std::forward_as_tuple(*this, port, peer, peer_mailbox, port.locate(qp_path)));
  return entry->second;
}

template <typename Predicate>
Handshake* Connector::find(const Port& port, PeerName peer, Predicate matches) {
  for (auto [entry, end] = handshakes_.equal_range(peer); entry != end; ++entry) {
    Handshake& handshake = entry->second;
    if (&handshake.port() == &port && matches(handshake.connection())) return &handshake;
  }
  return nullptr;
}

Handshake* Connector::find_on_rail(const Port& port, PeerName peer, const QpPath& qp_path) {
  return find(port, peer, [&](const RcConnection& connection) {
    return connection.qp_path().same_ends(qp_path);
  });
}

void Connector::erase(const Handshake& handshake) {
  auto entry = handshakes_.lower_bound(handshake.peer());
  while (&entry->second != &handshake) ++entry;
  handshakes_.erase(entry);
}

}  // namespace railmpi::transport::verbs
