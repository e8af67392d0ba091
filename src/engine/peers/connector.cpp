#include "engine/peers/connector.hpp"

#include "fabric/plan/planner.hpp"
#include "transport/verbs/open.hpp"

namespace railmpi::engine {
namespace {

// Longer than ranks take to hear that the last barrier is over, when all links break.
constexpr Duration kBeforeAskingAfterRank = std::chrono::milliseconds(200);

}  // namespace

Connector::Connector(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
                     PeerTable& peers)
    : loop_(loop),
      bootstrap_(bootstrap),
      settings_(settings),
      peers_(peers),
      routes_(bootstrap, settings),
      shared_{loop, bootstrap, settings, networks_,
              bootstrap.job().host_names[routes_.own_host()]} {}

Connector::~Connector() = default;

Bytes Connector::open(const TakeInventory& take_inventory, SlotPool& slots, RankAddress& address) {
  const bootstrap::Job& job = bootstrap_.job();
  take_inventory_ = take_inventory;
  slots_ = &slots;
  networks_.address = address;
  if (job.host_names.size() == 1 && (settings_.allow_shm || job.size == 1)) return {};

  const fabric::Inventory inventory = take_inventory(job.host_names[routes_.own_host()]);
  open_networks(inventory);
  address = networks_.address;
  const bool leads = job.local_ranks.front() == static_cast<int>(job.self.rank);
  return leads ? fabric::host_inventory(inventory, settings_) : Bytes();
}

void Connector::open_networks(const fabric::Inventory& inventory) {
  opened_ = true;
  const bootstrap::Job& job = bootstrap_.job();
  const MutableBytes arena =
      slots_->arena_within(transport::verbs::arena_allowance(inventory, settings_));
  transport::Context context{loop_, *this, job.self, job.secret, arena};
  context.hosts = static_cast<int>(job.host_names.size());
  context.warn = [this](const fabric::Finding& finding) { bootstrap_.warn(finding); };
  networks_.open(context, inventory, job, settings_);
}

void Connector::admit_external_peers() {
  if (posted_inventory_) return;
  const std::string& host_name = bootstrap_.job().host_names[routes_.own_host()];
  const fabric::Inventory inventory = take_inventory_(host_name);
  if (!opened_) open_networks(inventory);
  const Bytes host_inventory = fabric::host_inventory(inventory, settings_);
  posted_inventory_ = fabric::decode_inventory(host_inventory);
  bootstrap_.ask({.topic = bootstrap::Topic::kPublishAddress,
                  .body = ByteWriter()
                              .put_text(host_name)
                              .put_sized(networks_.address.encode())
                              .put_raw(host_inventory)
                              .take()},
                 [](const bootstrap::Reply& reply) { reply.value(); });
}

void Connector::watch_for_leave(PeerId peer) {
  if (!watched_.insert(peer).second) return;
  const PeerName name = peers_.name_of(peer);
  if (!peers_.is_external_peer(peer) && !bootstrap_.has_joined(static_cast<int>(peer)))
    return on_left(name);
  bootstrap_.ask({.topic = bootstrap::Topic::kSeeOff, .body = ByteWriter().put(name).take()},
                 [this, name](const bootstrap::Reply&) { on_left(name); });
}

// It does not answer, perhaps because it has left.
void Connector::doubt(PeerId peer) {
  if (stopped_) return;
  if (peers_.is_external_peer(peer)) return watch_for_leave(peer);
  if (!bootstrap_.sees_ranks_off()) return;
  doubted_.insert(peer);
  if (!doubt_timer_.running()) doubt_timer_.start(kBeforeAskingAfterRank);
}

void Connector::forget(PeerId external_peer) {
  for (transport::Network* network : active()) network->forget(peers_.name_of(external_peer));
  rail_sets_.erase(external_peer);
  watched_.erase(external_peer);
  departed_.erase(external_peer);
}

void Connector::fetch_route(Peer& external_peer) {
  const auto on_reply = [this,
                         name = peers_.name_of(external_peer.id)](const bootstrap::Reply& reply) {
    if (reply.failed()) return on_left(name);
    const std::optional<PeerId> id = peers_.find(name);
    if (!id || !rail_sets_.contains(*id)) return;
    ByteReader reader(reply.body);
    const std::string host_name(reader.get_text());
    RankAddress address = RankAddress::decode(reader.get_sized());
    auto route = std::make_shared<Route>(
        routes_.plan(posted_inventory_.value(), fabric::decode_inventory(reader.rest())));
    route->host_name = host_name;
    peers_.name_host_of(*id, host_name);
    rail_sets_.at(*id).begin(std::move(route), std::move(address));
    rail_sets_.at(*id).review_soon();
  };
  bootstrap_.ask({.topic = bootstrap::Topic::kFetchAddress,
                  .body = ByteWriter().put(peers_.name_of(external_peer.id)).take()},
                 on_reply);
}

// What it sent may still be on its way, so its links stay until they break.
void Connector::on_left(PeerName name) {
  const std::optional<PeerId> id = peers_.find(name);
  if (!id) return;
  departed_.insert(*id);
  Peer& peer = peers_[*id];
  if (!peer.channel) return;
  rails_to(peer).stop();
  if (peer.channel->links().empty()) peer.channel->discard();
}

std::optional<PeerId> Connector::check_plans() {
  const bootstrap::Job& job = bootstrap_.job();
  if (job.local_ranks.front() != static_cast<int>(job.self.rank)) return std::nullopt;
  const int own = routes_.own_host();
  const int hosts = static_cast<int>(job.host_names.size());
  if (!settings_.allow_shm && job.local_ranks.size() > 1) routes_.check(own);
  if (hosts == 1) return std::nullopt;

  // Plans are symmetric, so each host checks half of the ring.
  const int plans = settings_.require_rdma ? hosts / 2 : 1;
  const auto has_joined = [this](int host) {
    return bootstrap_.has_joined(bootstrap_.leader_of(host));
  };
  for (int step = 1; step <= plans; ++step) {
    if (has_joined((own + step) % hosts)) routes_.check((own + step) % hosts);
  }
  if (!settings_.require_rdma || !has_joined((own + 1) % hosts)) return std::nullopt;
  return static_cast<PeerId>(bootstrap_.leader_of((own + 1) % hosts));
}

RailSet& Connector::rails_to(Peer& peer) {
  const auto [entry, is_new] =
      rail_sets_.try_emplace(peer.id, shared_, peer, peers_.name_of(peer.id));
  RailSet& rails = entry->second;
  if (!is_new) return rails;
  if (stopped_ || has_left(peer.id)) {
    rails.stop();
  } else if (peers_.is_external_peer(peer.id)) {
    fetch_route(peer);
  } else if (!bootstrap_.has_joined(static_cast<int>(peer.id))) {
    fail("it needs rank {}, which has exited without opening a session", peer.id);
  } else {
    rails.begin(routes_.to(peers_.host_of(peer.id)),
                RankAddress::decode(bootstrap_.rank_address(static_cast<int>(peer.id))));
  }
  return rails;
}

transport::Receiver& Connector::on_connected(transport::Network& network, PeerName name,
                                             transport::Connection& connection) {
  Peer& peer = peers_.meet(peers_.id_of(name));
  if (!peer.channel) fail("rank {} connected by network, but shares our memory", name.rank);
  networks_.activate(network);
  RailSet& rails = rails_to(peer);
  Link& link = peer.channel->add(connection, networks_.carrier_of(network));
  if (const auto flaw = connection.label().flaw) {
    bootstrap_.warn(to_finding(*flaw, fabric::Severity::kWarning));
  }
  rails.on_connected(network, link);
  return link;
}

void Connector::on_connect_failed(transport::Network& /*network*/, PeerName name,
                                  const transport::Rail& rail, std::string_view reason) {
  const std::optional<PeerId> id = peers_.find(name);
  if (!id || !peers_.has_met(*id)) return;  // it has been forgotten meanwhile
  doubt(*id);
  rails_to(peers_[*id]).on_connect_failed(rail, reason);
}

void Connector::on_link_lost(Peer& peer, Link& link, std::string_view reason) {
  if (has_left(peer.id)) return on_left(peers_.name_of(peer.id));
  doubt(peer.id);
  rails_to(peer).on_lost(link, reason);
}

void Connector::check_health() {
  if (!networks_.check_health()) return;
  for (auto& [id, rails] : rail_sets_) rails.review();
}

void Connector::stop() {
  stopped_ = true;
  doubt_timer_.stop();
  for (auto& [id, rails] : rail_sets_) rails.stop();
}

}  // namespace railmpi::engine
