#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "engine/peers/peer_table.hpp"
#include "engine/rails/groups.hpp"
#include "engine/rails/rail_set.hpp"

namespace railmpi::engine {

using TakeInventory = std::function<fabric::Inventory(std::string host_name)>;

// Opens the networks, and gives each peer across them a rail set once it is first needed.
class Connector final : NonCopyable, private transport::Listener {
 public:
  Connector(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
            PeerTable& peers);
  ~Connector();

  // Opens what the job needs, and no more. Enters it on `address`, and returns the host's
  // inventory.
  Bytes open(const TakeInventory& take_inventory, SlotPool& slots, RankAddress& address);
  // After the exchange of addresses: fails or warns about what the plans already show. Returns the
  // peer that must answer before the job starts, if there is one.
  std::optional<PeerId> check_plans();
  void end_start_up() { shared_.starting = false; }

  // Opens the networks if the job has needed none, and lets other jobs fetch this rank's address.
  void admit_external_peers();
  // An external peer may finalize and exit while this job goes on, and so may a rank that has
  // closed its sessions. Over RDMA no connection breaks at that, so whoever waits for it must
  // watch.
  void watch_for_leave(PeerId peer);
  bool has_left(PeerId peer) const { return departed_.contains(peer); }
  // It has left, and has no link.
  void forget(PeerId external_peer);

  RailSet& rails_to(Peer& peer);
  void on_link_lost(Peer& peer, Link& link, std::string_view reason);
  // Looks for faults that raise no event.
  void check_health();
  // Every rank has finished, so no path matters any more.
  void stop();

  // The networks that have had a connection.
  const std::vector<transport::Network*>& active() const { return networks_.active(); }
  Groups& groups() { return groups_; }
  void set_stable(ByteView memory, bool stable) { networks_.set_stable(memory, stable); }

 private:
  void open_networks(const fabric::Inventory& inventory);
  void fetch_route(Peer& external_peer);
  void doubt(PeerId peer);
  void on_left(PeerName name);

  transport::Receiver& on_connected(transport::Network&, PeerName, transport::Connection&) override;
  void on_connect_failed(transport::Network&, PeerName, const transport::Rail&,
                         std::string_view reason) override;

  EventLoop& loop_;
  bootstrap::Bootstrap& bootstrap_;
  const Settings& settings_;
  PeerTable& peers_;
  Routes routes_;
  TakeInventory take_inventory_;
  SlotPool* slots_ = nullptr;
  bool opened_ = false;
  bool stopped_ = false;
  // As other jobs know it.
  std::optional<fabric::Inventory> posted_inventory_;
  std::set<PeerId> watched_;
  std::set<PeerId> departed_;
  std::set<PeerId> doubted_;
  Timer doubt_timer_{loop_, [this] {
                       for (const PeerId peer : std::exchange(doubted_, {})) watch_for_leave(peer);
                     }};
  Networks networks_;
  Groups groups_{bootstrap_, settings_, routes_, networks_};
  RailSet::Shared shared_;
  std::map<PeerId, RailSet> rail_sets_;
};

}  // namespace railmpi::engine
