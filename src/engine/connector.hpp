#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "engine/peer_table.hpp"
#include "engine/rank_card.hpp"
#include "engine/routes.hpp"

namespace railmpi::engine {

using TakeInventory = std::function<fabric::Inventory(std::string host_name)>;

// Opens the networks, and connects a peer on first use by the best of its rails that answers.
class Connector final : Pinned, private transport::Listener {
 public:
  Connector(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
            PeerTable& peers);
  ~Connector();

  // Opens what the job needs, and no more. Enters it on `card`, and returns the host's card.
  Bytes open(const TakeInventory& take_inventory, MutableBytes frame_arena, RankCard& card);
  // After the exchange of cards: fails or warns about what the plans already show. Returns the peer
  // that must answer before the job starts, if there is one.
  std::optional<PeerId> check_plans();

  // Opens the networks if the job has needed none, and lets other jobs fetch this rank's card.
  void admit_guests();
  // A guest may finalize and exit while this job goes on. Over RDMA no connection breaks at that,
  // so whoever waits for it must watch.
  void watch_for_leave(const Peer& guest);
  bool has_left(const Peer& guest) const { return departed_.contains(guest.id); }

  void connect(Peer& peer);
  // Ends the job, unless it ends soon anyway: a peer's death also breaks its connections, and the
  // launcher has more to say about that.
  void give_up_on(Peer& peer, std::string_view reason);
  void stop_complaining();

  // The networks that have a connection.
  const std::vector<transport::Network*>& active() const { return active_; }

 private:
  struct Guest {
    RankCard card;
    std::string host_name;
    Route route;
  };

  struct Attempt {
    // For a peer of another job, once its card has come.
    std::optional<Guest> guest;
    std::size_t rail = 0;
    bool met_dead_rail = false;
    std::string rdma_failure;
    std::string tcp_failure;
  };

  void open_networks(const fabric::Inventory& inventory);
  void fetch_card(Peer& guest, const std::function<void(ByteReader)>& on_card);
  void complain(std::string_view rank, std::string_view host, std::string_view reason);
  void try_rails(Peer& peer, Attempt& attempt);
  bool start_rdma(const Peer& peer, const RankCard& card, const fabric::RdmaRail& rail,
                  Attempt& attempt);
  fabric::Finding rdma_unused(const Peer& peer, const Attempt& attempt) const;
  int host_of(const Peer& peer) const { return peers_.host_of(peer.id); }

  transport::Receiver& on_connected(transport::Network&, PeerName, transport::Connection&) override;
  void on_connect_failed(transport::Network&, PeerName, const transport::Rail&,
                         std::string_view reason) override;

  EventLoop& loop_;
  bootstrap::Bootstrap& bootstrap_;
  const Settings& settings_;
  PeerTable& peers_;
  Routes routes_;
  TakeInventory take_inventory_;
  MutableBytes frame_arena_;
  bool opened_ = false;
  RankCard card_;
  // As other jobs know it.
  std::optional<fabric::Inventory> posted_inventory_;
  std::set<PeerId> departed_;
  std::unique_ptr<transport::Network> rdma_;
  std::unique_ptr<transport::Network> tcp_;
  std::vector<transport::Network*> active_;
  std::map<PeerId, Attempt> attempts_;
  std::string last_words_;
  Timer grace_;
  bool complains_ = true;
};

}  // namespace railmpi::engine
