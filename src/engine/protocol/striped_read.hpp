#pragma once

#include <map>

#include "engine/protocol/protocol.hpp"
#include "engine/protocol/striped_reader.hpp"

namespace railmpi::engine {

// A Read across rails. The RTS carries an rkey for each link, a StripedReader shares the reads out
// among them, and a FIN for each link ends the send.
class StripedRead final : public Protocol {
 public:
  StripedRead(Outgoing& outgoing, Incoming& incoming, EventLoop& loop, const Tunables& tunables)
      : Protocol(outgoing, incoming), loop_(loop), tunables_(tunables) {}

  bool try_start_send(Peer& peer, RequestState& send) override;
  void start_receive(Match& match) override;

  void on_rkey_request(Peer& peer, const wire::RkeyRequest& request);
  void on_rkey_reply(Peer& peer, const wire::RkeyReply& reply);
  void on_read_done(Peer& peer, std::uint64_t token);
  void on_link_lost(Peer& peer, Link& link);
  // Goes on with the peer's reads, on the links that it has now.
  void read_on(Peer& peer);
  // It has no link left.
  void forget(PeerId peer) { readers_.erase(peer); }

 private:
  StripedReader& reader_for(Peer& peer);

  EventLoop& loop_;
  const Tunables& tunables_;
  std::map<PeerId, StripedReader> readers_;
};

}  // namespace railmpi::engine
