#pragma once

#include <functional>
#include <set>

#include "engine/peers/peer_table.hpp"

namespace railmpi::engine {

// Learns from the launcher which peers have left. An external peer may finalize and exit while this
// job goes on, and so may a rank that has closed its sessions. Over RDMA no connection breaks at
// that, so whoever waits for such a peer must watch.
class Departures : NonCopyable {
 public:
  Departures(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const PeerTable& peers,
             std::function<void(PeerId)> on_left);

  bool has_left(PeerId peer) const { return departed_.contains(peer); }
  bool can_watch(PeerId peer) const {
    return peers_.is_external_peer(peer) || bootstrap_.sees_ranks_off();
  }
  void watch(PeerId peer);
  // It does not answer, perhaps because it has left.
  void doubt(PeerId peer);
  void note_left(PeerName name);
  void forget(PeerId external_peer);
  void stop();

 private:
  bootstrap::Bootstrap& bootstrap_;
  const PeerTable& peers_;
  std::function<void(PeerId)> on_left_;
  std::set<PeerId> watched_;
  std::set<PeerId> departed_;
  std::set<PeerId> doubted_;
  bool stopped_ = false;
  Timer doubt_timer_;
};

}  // namespace railmpi::engine
