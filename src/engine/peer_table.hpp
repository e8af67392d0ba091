#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/settings.hpp"
#include "bootstrap/bootstrap.hpp"
#include "engine/identity.hpp"
#include "engine/peer.hpp"
#include "transport/shm/transport.hpp"

namespace railmpi::engine {

// Every process that this one can name. The ranks of its own job come first, in order. Those of
// other jobs, its guests, follow in the order in which it heard of them.
class PeerTable : Pinned {
 public:
  PeerTable(bootstrap::Bootstrap& bootstrap, const Settings& settings,
            transport::shm::Transport& shm, Channels& channels);

  // A peer that has not been met has no allowance, so the short path needs no other test.
  Peer& operator[](PeerId id) { return *index_[id]; }
  bool has_met(PeerId id) const { return index_[id] != &stranger_; }
  // Sets up the peer if it is new. One across a network then has a channel but no connection.
  Peer& meet(PeerId id);
  Peer& meet_member(std::size_t shm_member);

  bool is_guest(PeerId id) const { return id >= static_cast<PeerId>(job_.size); }
  // These two enter a guest that is new.
  PeerId id_of(PeerName name);
  PeerId known_as(const Identity& identity);
  PeerName name_of(PeerId id) const;
  Identity identity_of(PeerId id) const;
  // Equal for the peers of one job on one host.
  int host_of(PeerId id) const;

  std::vector<Peer*> guests_met() const;

  // The ranks that share memory with this one, itself included.
  const std::vector<int>& shm_members() const { return shm_members_; }
  std::size_t member_index(int rank) const;
  bool shares_memory_with(PeerId id) const {
    return member_index(static_cast<int>(id)) < shm_members_.size();
  }

  std::vector<bootstrap::Traffic> traffic() const;

 private:
  struct Guest {
    Identity identity;
    int host_number = 0;
  };

  const Guest& guest(PeerId id) const { return guests_[id - job_.size]; }
  void link_by_shared_memory(Peer& peer, std::size_t member);

  bootstrap::Bootstrap& bootstrap_;
  const bootstrap::Job& job_;
  transport::shm::Transport& shm_;
  Channels& channels_;
  bool single_copy_;
  std::vector<int> shm_members_;

  Peer stranger_;
  std::vector<Peer*> index_;
  std::vector<std::unique_ptr<Peer>> met_;
  std::vector<Guest> guests_;
  std::map<PeerName, PeerId> guest_ids_;
  // By job, and by host within it.
  std::map<std::pair<std::uint32_t, int>, int> guest_hosts_;
};

}  // namespace railmpi::engine
