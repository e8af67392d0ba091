// The order of a peer's rails, a link's arrival, and the choice of the primary link and the
// stripes.
#include "engine/rails/rail_set.hpp"

#include <algorithm>

#include "fabric/plan/service_class.hpp"

namespace railmpi::engine {
namespace {

constexpr std::uint32_t kFlowLabels = (1U << 20) - 1;
constexpr Duration kAddressRetry = std::chrono::milliseconds(100);

// So that all the lanes of all pairs spread over a switch's uplinks too. Zero means none.
std::uint32_t flow_label(PeerName one, PeerName other, std::uint32_t lane) {
  constexpr std::uint32_t kScatter = 2654435761;
  const auto [low, high] = std::minmax(one.rank, other.rank);
  return 1 + (((low * kScatter + high) * kScatter >> 12) + lane) % kFlowLabels;
}

}  // namespace

RailSet::RailSet(Shared& shared, Peer& peer, PeerName name)
    : shared_(shared),
      peer_(peer),
      channel_(*peer.channel),
      name_(name),
      timer_(shared.loop, [this] { review(); }) {}

void RailSet::begin(std::shared_ptr<Route> route, RankAddress address) {
  if (!address_.rdma.empty()) address.rdma = address_.rdma;  // the peer itself has sent a newer one
  route_ = std::move(route);
  address_ = std::move(address);
  choose_first_rail();
  for (Link& link : channel_.links()) place(link);
}

// Both ends come to the same rail, so a pair that sends only small messages has one connection.
void RailSet::choose_first_rail() {
  const RankAddress& own = shared_.networks.address;
  std::vector<std::size_t> nearest;
  int best = 0;
  for (std::size_t rail = 0; rail < candidate_count(); ++rail) {
    const Candidate& each = candidate(rail);
    if (each.tier == Tier::kActive) ++active_rails_;
    const bool has_twin = rail > 0 && candidate(rail - 1).tier == each.tier;
    channel_.may_stripe |= has_twin && each.tier <= Tier::kStandby;
    if (each.tier != Tier::kActive) continue;
    const int near_ends = ((own.near_ports & each.port_bits[0]) != 0 ? 1 : 0) +
                          ((address_.near_ports & each.port_bits[1]) != 0 ? 1 : 0);
    if (near_ends > best) nearest.clear();
    best = std::max(best, near_ends);
    if (near_ends == best) nearest.push_back(rail);
  }
  const RankAddress& lower = shared_.bootstrap.job().self < name_ ? own : address_;
  if (!nearest.empty()) first_rail_ = nearest[lower.place % nearest.size()];
}

transport::Rail RailSet::rail_at(std::size_t rail) const {
  transport::Rail result = candidate(rail).rail;
  if (const std::optional<std::uint32_t> lane = candidate(rail).lane) {
    std::get<fabric::RdmaRail>(result).flow_label =
        flow_label(shared_.bootstrap.job().self, name_, *lane);
  }
  return result;
}

bool RailSet::usable(std::size_t rail) const {
  const transport::Rail& way = candidate(rail).rail;
  return shared_.networks.serving(way) != nullptr && !Networks::address_for(way, address_).empty();
}

bool RailSet::has_link(std::size_t rail) const {
  return std::ranges::any_of(channel_.links(), [&](const Link& link) { return link.rail == rail; });
}

Tier RailSet::tier_of(const Link& link) const {
  return link.rail ? candidate(*link.rail).tier : Tier::kUnplanned;
}

std::size_t RailSet::in_turn(std::size_t turn) const {
  return turn < active_rails_ ? (first_rail_ + turn) % active_rails_ : turn;
}

std::size_t RailSet::turn_of(const Link& link) const {
  const std::size_t rail = link.rail.value_or(SIZE_MAX);
  return rail < active_rails_ ? (rail + active_rails_ - first_rail_) % active_rails_ : rail;
}

void RailSet::on_connected(transport::Network& network, Link& link) {
  if (stopped_) return;
  place(link);
  if (!std::exchange(has_worked_, true)) learn_from_first_link(link);
  // Its silence said nothing of the rails.
  if (std::exchange(peer_was_stalled_, false)) {
    for (auto& [rail, record] : records_) {
      if (!is_rdma(rail)) continue;
      route_->candidates[rail].failure.clear();
      record.retry_at = {};
    }
  }
  // Such a network settles the one attempt that it has, on whichever rail.
  for (auto& [rail, record] : records_) {
    if (!is_rdma(rail) && shared_.networks.serving(candidate(rail).rail) == &network) {
      record.trying = false;
    }
  }
  review();
}

void RailSet::place(Link& link) {
  link.steady = true;
  link.steady_from = shared_.loop.now();
  bool may_get_rdma = !route_;
  for (std::size_t rail = 0; rail < candidate_count(); ++rail) {
    may_get_rdma |= is_rdma(rail) && usable(rail);
    if (!link.rail && link.connection.is_on(rail_at(rail))) link.rail = rail;
  }
  // A frame must fit whichever link it may be replayed on.
  if (!may_get_rdma) peer_.fit_to_frames_of(link.connection.max_frame_size());
  if (!link.rail) return;

  route_->candidates[*link.rail].failure.clear();
  has_had_rdma_ |= is_rdma(*link.rail);
  const auto* rdma = std::get_if<fabric::RdmaRail>(&candidate(*link.rail).rail);
  if (const auto lost = rdma != nullptr ? fabric::priority_lost(*rdma) : std::nullopt) {
    shared_.bootstrap.warn(to_finding(*lost, fabric::Severity::kWarning));
  }
  Record& record = records_[*link.rail];
  record.trying = false;
  record.worked = true;
  record.refused = false;
  if (record.news == Record::News::kNone) {
    record.failures = 0;
  } else {
    begin_probation(link, record);
  }
}

void RailSet::on_address(ByteView rdma_address) {
  address_.rdma.assign(rdma_address.begin(), rdma_address.end());
  for (auto& [rail, record] : records_) record.retry_at = {};
  review_soon();
}

void RailSet::stop() {
  stopped_ = true;
  timer_.stop();
}

void RailSet::review() {
  if (stopped_) return;
  now_ = shared_.loop.now();
  next_review_ = Instant::max();

  for (Link& link : channel_.links()) watch_probation(link);
  choose_links();
  if (route_) {
    if (channel_.primary() == nullptr) {
      search();
    } else {
      probe_rails();
      close_surplus();
      warn_if_rdma_unused();
      tell_address();
    }
    tell_losses();
    endure_outage();
  }

  if (next_review_ == Instant::max()) return timer_.stop();
  timer_.start(next_review_ - now_);
}

// A link on probation is used only when there is no other.
void RailSet::choose_links() {
  std::vector<Link*> stripes;
  for (Link& link : channel_.links()) {
    if (link.open()) stripes.push_back(&link);
  }
  if (stripes.empty()) return;
  const auto merit = [this](const Link* link) {
    return std::tuple(!link->steady, turn_of(*link), link != channel_.primary(), link->epoch);
  };
  std::ranges::sort(stripes, {}, merit);
  const Link* primary = stripes.front();
  const Tier tier = tier_of(*primary);
  std::erase_if(stripes, [&](const Link* link) {
    return link != primary && (!link->steady || tier > Tier::kStandby || tier_of(*link) != tier);
  });
  channel_.use(std::move(stripes));
}

// The address that the peer has may name a LID or a mailbox that is gone.
void RailSet::tell_address() {
  const Networks& networks = shared_.networks;
  if (told_address_version_ == networks.address_version()) return;
  if (peer_.try_send_control(
          ByteWriter().put(wire::NewAddress{}).put_raw(networks.address.rdma).view())) {
    told_address_version_ = networks.address_version();
  } else {
    wake_at(now_ + kAddressRetry);
  }
}

}  // namespace railmpi::engine
