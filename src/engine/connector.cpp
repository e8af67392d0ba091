#include "engine/connector.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "fabric/planner.hpp"
#include "transport/tcp/open.hpp"
#include "transport/ucx/open.hpp"
#include "transport/verbs/open.hpp"

namespace railmpi::engine {
namespace {

// Longer than a launcher takes to end a job after a rank's death.
constexpr Duration kGrace = std::chrono::seconds(3);

}  // namespace

Connector::Connector(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
                     PeerTable& peers)
    : loop_(loop),
      bootstrap_(bootstrap),
      settings_(settings),
      peers_(peers),
      routes_(bootstrap, settings),
      grace_(loop, [this] { bootstrap_.abort(1, last_words_); }) {}

Connector::~Connector() = default;

Bytes Connector::open(const TakeInventory& take_inventory, MutableBytes frame_arena,
                      RankCard& card) {
  const bootstrap::Job& job = bootstrap_.job();
  take_inventory_ = take_inventory;
  frame_arena_ = frame_arena;
  card_ = card;
  if (job.host_names.size() == 1 && (settings_.allow_shm || job.size == 1)) return {};

  const fabric::Inventory inventory = take_inventory(job.host_names[routes_.own_host()]);
  open_networks(inventory);
  card = card_;
  const bool leads = job.local_ranks.front() == static_cast<int>(job.self.rank);
  return leads ? fabric::host_card(inventory, settings_) : Bytes();
}

void Connector::open_networks(const fabric::Inventory& inventory) {
  opened_ = true;
  const bootstrap::Job& job = bootstrap_.job();
  const transport::Context context{loop_, *this, job.self, job.secret, frame_arena_};
  if (settings_.allow_rdma && !inventory.ports.empty()) {
    try {
      rdma_ = transport::verbs::open(context, inventory, settings_);
      card_.rdma = rdma_->card();
    } catch (const Error& error) {
      card_.rdma_problem = error.what();
    }
  }
  if (settings_.use_ucx) {
    tcp_ = transport::ucx::open(context, settings_);
    card_.tcp = tcp_->card();
  } else if (settings_.allow_tcp && !settings_.require_rdma) {
    tcp_ = transport::tcp::open(context, job.host_names.size() == 1 && !job.may_meet_other_hosts);
    card_.tcp = tcp_->card();
  }
}

void Connector::admit_guests() {
  if (posted_inventory_) return;
  const std::string& host_name = bootstrap_.job().host_names[routes_.own_host()];
  const fabric::Inventory inventory = take_inventory_(host_name);
  if (!opened_) open_networks(inventory);
  const Bytes host_card = fabric::host_card(inventory, settings_);
  posted_inventory_ = fabric::decode_inventory(host_card);
  bootstrap_.ask(
      {.topic = bootstrap::Topic::kPostCard,
       .body =
           ByteWriter().put_text(host_name).put_sized(card_.encode()).put_raw(host_card).take()},
      [](const bootstrap::Reply& reply) { reply.value(); });
}

void Connector::watch_for_leave(const Peer& guest) {
  bootstrap_.ask({.topic = bootstrap::Topic::kSeeOff,
                  .body = ByteWriter().put(peers_.name_of(guest.id)).take()},
                 [this, id = guest.id](const bootstrap::Reply&) { departed_.insert(id); });
}

// `on_card` is not called for a guest that has left.
void Connector::fetch_card(Peer& guest, const std::function<void(ByteReader)>& on_card) {
  bootstrap_.ask({.topic = bootstrap::Topic::kFetchCard,
                  .body = ByteWriter().put(peers_.name_of(guest.id)).take()},
                 [this, &guest, on_card](const bootstrap::Reply& reply) {
                   if (!reply.failed()) return on_card(ByteReader(reply.body));
                   departed_.insert(guest.id);
                   if (guest.channel->connection() == nullptr) guest.channel->discard();
                 });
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
  for (int step = 1; step <= plans; ++step) routes_.check((own + step) % hosts);
  if (!settings_.require_rdma) return std::nullopt;
  return static_cast<PeerId>(bootstrap_.leader_of((own + 1) % hosts));
}

void Connector::connect(Peer& peer) {
  Attempt& attempt = attempts_[peer.id];
  if (!peers_.is_guest(peer.id)) {
    attempt.rail = routes_.to(host_of(peer)).proven;
    return try_rails(peer, attempt);
  }
  fetch_card(peer, [this, &peer](ByteReader reader) {
    const auto found = attempts_.find(peer.id);
    if (found == attempts_.end()) return;  // the peer's own attempt got through
    Guest& guest = found->second.guest.emplace();
    guest.host_name = reader.get_text();
    guest.card = RankCard::decode(reader.get_sized());
    guest.route = routes_.plan(posted_inventory_.value(), fabric::decode_inventory(reader.rest()));
    try_rails(peer, found->second);
  });
}

void Connector::try_rails(Peer& peer, Attempt& attempt) {
  const Route& route = attempt.guest ? attempt.guest->route : routes_.to(host_of(peer));
  const RankCard card = attempt.guest
                            ? attempt.guest->card
                            : RankCard::decode(bootstrap_.rank_card(static_cast<int>(peer.id)));
  for (; attempt.rail < route.rails.size(); ++attempt.rail) {
    const transport::Rail& rail = route.rails[attempt.rail];
    if (const auto* rdma = std::get_if<fabric::RdmaRail>(&rail)) {
      if (start_rdma(peer, card, *rdma, attempt)) return;
    } else if (tcp_ && !card.tcp.empty()) {
      if (!attempt.rdma_failure.empty()) bootstrap_.warn(rdma_unused(peer, attempt));
      return tcp_->connect(peers_.name_of(peer.id), card.tcp, rail);
    }
  }

  if (!attempt.tcp_failure.empty()) {
    give_up_on(peer, attempt.tcp_failure);
  } else if (!attempt.rdma_failure.empty()) {
    give_up_on(peer, fabric::to_line(rdma_unused(peer, attempt)));
  } else {
    give_up_on(peer, "the two ranks allow no transport in common");
  }
  attempts_.erase(peer.id);
}

bool Connector::start_rdma(const Peer& peer, const RankCard& card, const fabric::RdmaRail& rail,
                           Attempt& attempt) {
  if (rdma_ && !card.rdma.empty()) {
    rdma_->connect(peers_.name_of(peer.id), card.rdma, rail);
    return true;
  }
  const std::string& problem = rdma_ ? card.rdma_problem : card_.rdma_problem;
  attempt.rdma_failure =
      fmt::format("rank {} could not use its RDMA ports: {}",
                  rdma_ ? peers_.name_of(peer.id).rank : bootstrap_.job().self.rank,
                  problem.empty() ? "it sees none, or its settings leave them out" : problem);
  return false;
}

fabric::Finding Connector::rdma_unused(const Peer& peer, const Attempt& attempt) const {
  const std::vector<std::string>& names = bootstrap_.job().host_names;
  const std::string& host = attempt.guest ? attempt.guest->host_name : names[host_of(peer)];
  return fabric::rdma_unused(names[routes_.own_host()], host, attempt.rdma_failure, settings_);
}

transport::Receiver& Connector::on_connected(transport::Network& network, PeerName name,
                                             transport::Connection& connection) {
  Peer& peer = peers_.meet(peers_.id_of(name));
  if (!peer.channel) fail("rank {} connected by network, but shares our memory", name.rank);
  if (std::find(active_.begin(), active_.end(), &network) == active_.end()) {
    active_.push_back(&network);
  }
  if (const auto attempt = attempts_.extract(peer.id); attempt && !peers_.is_guest(peer.id)) {
    // A rail that one rank could not open may serve the others of its host.
    if (attempt.mapped().met_dead_rail) routes_.to(host_of(peer)).proven = attempt.mapped().rail;
  }
  if (peer.channel->connection() == nullptr && !peer.channel->broken()) {
    peer.carrier = &network == rdma_.get() ? bootstrap::Carrier::kRdma : bootstrap::Carrier::kTcp;
    if (settings_.use_ucx) peer.carrier = bootstrap::Carrier::kUcx;
    peer.path = connection.label();
    peer.fit_to_frames_of(connection.max_frame_size());
    peer.channel->attach(connection);
  }
  return *peer.channel;
}

void Connector::on_connect_failed(transport::Network& network, PeerName name,
                                  const transport::Rail& /*rail*/, std::string_view reason) {
  const auto found = attempts_.find(peers_.id_of(name));
  if (found == attempts_.end() || !complains_) return;  // the peer's own attempt got through
  Attempt& attempt = found->second;
  std::string& failure = &network == rdma_.get() ? attempt.rdma_failure : attempt.tcp_failure;
  if (failure.empty()) failure = reason;  // the best rail's reason is the one that matters
  attempt.met_dead_rail = true;
  ++attempt.rail;
  try_rails(peers_[found->first], attempt);
}

void Connector::give_up_on(Peer& peer, std::string_view reason) {
  if (!complains_) return;
  if (!peers_.is_guest(peer.id)) {
    return complain(std::to_string(peer.id), bootstrap_.job().host_names[host_of(peer)], reason);
  }
  fetch_card(peer, [this, &peer, reason = std::string(reason)](ByteReader card) {
    complain(fmt::format("{} of another job", peers_.name_of(peer.id).rank), card.get_text(),
             reason);
  });
}

void Connector::complain(std::string_view rank, std::string_view host, std::string_view reason) {
  if (!complains_ || grace_.running()) return;
  last_words_ = fmt::format("cannot reach rank {} on {}: {}", rank, printable(host), reason);
  grace_.start(kGrace);
}

void Connector::stop_complaining() {
  complains_ = false;
  grace_.stop();
}

}  // namespace railmpi::engine
