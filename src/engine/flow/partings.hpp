#pragma once

#include <set>

#include "engine/flow/outbox.hpp"
#include "engine/peers/connector.hpp"

namespace railmpi::engine {

// Finds out which peers are done with MPI: from the launcher if it can tell, and otherwise from the
// peers themselves, by wire::Parting.
class Partings : NonCopyable {
 public:
  Partings(Connector& connector, Outbox& outbox) : connector_(connector), outbox_(outbox) {}

  bool has_left(PeerId id) const {
    return connector_.departures().has_left(id) || leavers_.contains(id);
  }
  void watch(PeerId id);
  // This rank is done, and tells those who ask. `if_expected` is called if a peer calls expect().
  void take_leave(std::function<void()> if_expected);
  void expect(PeerId id) { tell(id, wire::Parting::News::kExpected); }

  void on_parting(Peer& peer, wire::Parting::News news);

 private:
  void tell(PeerId id, wire::Parting::News news);
  void answer_as_leaver();

  Connector& connector_;
  Outbox& outbox_;
  // Those who have said that they are done, and who have asked if this rank is.
  std::set<PeerId> leavers_;
  std::set<PeerId> enquirers_;
  bool is_expected_ = false;
  std::function<void()> if_expected_;
};

}  // namespace railmpi::engine
