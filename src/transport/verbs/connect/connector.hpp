// Starts a rank's handshakes, passes each datagram to the right one, and reports their outcomes.
#pragma once

#include <set>

#include "transport/verbs/connect/handshake.hpp"

namespace railmpi::transport::verbs {

class Connector : NonCopyable {
 public:
  // Told of each handshake that fails, before the engine is.
  using OnUnreached = std::function<void(const fabric::RdmaRail&)>;

  Connector(RailProvider& network, const RailContext& context, OnUnreached on_unreached);

  // Throws if the handshake cannot even start.
  void connect(Port& port, PeerName peer, std::uint32_t peer_mailbox, const QpPath& qp_path,
               const fabric::RdmaRail& rail);
  // Tells the engine from the event loop.
  void report_failure(PeerName peer, const fabric::RdmaRail& rail, std::string reason);
  // Around the look-up of a path. The second says whether the peer has not connected meanwhile.
  void begin_look_up(PeerName peer, const QpPath& qp_path) { looking_up_.emplace(peer, qp_path); }
  bool end_look_up(PeerName peer, const QpPath& qp_path);
  void on_message(Port& port, const Message& message);
  // Before a port is closed. It has no handshake left.
  void forget(const Port& port);
  void forget(PeerName peer);

  // For handshakes of either kind.
  Duration timeout() const { return context_.tunables->rdma_handshake_timeout; }
  // A peer that has already failed on one rail gets less time, as there may be a dozen more to try.
  Duration patience_with(PeerName peer) const {
    return unreached_.contains(peer) ? timeout() / 5 : timeout();
  }
  Receiver& hand_over(PeerName peer, RcConnection& connection);
  void report_unreached(PeerName peer, const fabric::RdmaRail& rail, std::string_view reason);

  // For the handshakes. The first two destroy theirs.
  Receiver& succeed(Handshake& handshake);
  void abandon(Handshake& handshake, std::string_view reason);
  // The caller adds the proof.
  Message message_to(PeerName peer, MessageKind kind, Port& port, const QpPath& qp_path) const;
  const Secret& secret() const { return context_.secret; }
  EventLoop& loop() const { return context_.loop; }
  // Differs between ranks and between runs, but follows from the loop's clock, so that a simulated
  // job can be replayed.
  std::uint32_t draw();

 private:
  struct Failure {
    PeerName peer;
    fabric::RdmaRail rail;
    std::string reason;
  };
  using RailOfPeer = std::tuple<const Port*, PeerName, decltype(QpPath().identity())>;

  Handshake& begin(Port& port, PeerName peer, std::uint32_t peer_mailbox, const QpPath& qp_path);
  template <typename Predicate>
  Handshake* find(const Port& port, PeerName peer, Predicate matches);
  Handshake* find_on_rail(const Port& port, PeerName peer, const QpPath& qp_path);
  void erase(const Handshake& handshake);

  void on_request(Port& port, const Message& request);
  void on_answer(Port& port, const Message& answer);
  void confirm_again(Port& port, const Message& accept);
  void reply(Port& port, const Message& to, MessageKind kind, std::string_view reason);
  void tell_failures();

  RailProvider& network_;
  RailContext context_;
  OnUnreached on_unreached_;
  std::multimap<PeerName, QpPath> looking_up_;
  std::uint64_t random_state_;
  std::uint32_t last_epoch_ = 0;
  std::multimap<PeerName, Handshake> handshakes_;
  // Each peer's latest request on each rail that has been answered.
  std::map<RailOfPeer, std::uint32_t> answered_epochs_;
  // Those with whom the last handshake failed.
  std::set<PeerName> unreached_;
  std::vector<Failure> failures_;
  Timer failure_timer_;
};

}  // namespace railmpi::transport::verbs
