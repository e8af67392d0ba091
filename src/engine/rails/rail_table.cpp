#include "engine/rails/rail_table.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr std::uint32_t kFlowLabels = (1U << 20) - 1;
constexpr Duration kFirstBackOff = std::chrono::milliseconds(125);
constexpr int kMostBackOffDoublings = 5;  // to 4 s

// So that all the lanes of all pairs spread over a switch's uplinks too. Zero means none.
std::uint32_t flow_label(PeerName one, PeerName other, std::uint32_t lane) {
  constexpr std::uint32_t kScatter = 2654435761;
  const auto [low, high] = std::minmax(one.rank, other.rank);
  return 1 + (((low * kScatter + high) * kScatter >> 12) + lane) % kFlowLabels;
}

}  // namespace

// Both ends come to the same first rail, so a pair that sends only small messages has one
// connection.
void RailTable::set_route(std::shared_ptr<Route> planned) {
  route = std::move(planned);
  const transport::RankAddress& own = commons.providers.address;
  std::vector<std::size_t> nearest;
  int best = 0;
  for (std::size_t rail = 0; rail < size(); ++rail) {
    const Candidate& each = (*this)[rail];
    if (each.tier == Tier::kActive) ++active_rails_;
    const bool has_twin = rail > 0 && (*this)[rail - 1].tier == each.tier;
    channel.may_stripe |= has_twin && each.tier <= Tier::kStandby;
    if (each.tier != Tier::kActive) continue;
    const int near_ends = ((own.near_ports & each.port_bits[0]) != 0 ? 1 : 0) +
                          ((address.near_ports & each.port_bits[1]) != 0 ? 1 : 0);
    if (near_ends > best) nearest.clear();
    best = std::max(best, near_ends);
    if (near_ends == best) nearest.push_back(rail);
  }
  const transport::RankAddress& lower = commons.bootstrap.job().self < name ? own : address;
  if (!nearest.empty()) first_rail_ = nearest[lower.place % nearest.size()];
}

transport::Rail RailTable::rail_at(std::size_t rail) const {
  transport::Rail result = (*this)[rail].rail;
  if (const std::optional<std::uint32_t> lane = (*this)[rail].lane) {
    std::get<fabric::RdmaRail>(result).flow_label =
        flow_label(commons.bootstrap.job().self, name, *lane);
  }
  return result;
}

transport::RailProvider* RailTable::provider_of(std::size_t rail) const {
  return commons.providers.serving((*this)[rail].rail);
}

ByteView RailTable::address_on(std::size_t rail) const {
  return address.of(transport::transport_of((*this)[rail].rail)).address;
}

bool RailTable::has_link(std::size_t rail) const {
  return std::ranges::any_of(channel.links(), [&](const Link& link) { return link.rail == rail; });
}

Tier RailTable::tier_of(const Link& link) const {
  return link.rail ? (*this)[*link.rail].tier : Tier::kUnplanned;
}

std::size_t RailTable::at_preference(std::size_t preference) const {
  return preference < active_rails_ ? (first_rail_ + preference) % active_rails_ : preference;
}

std::size_t RailTable::preference_of(const Link& link) const {
  const std::size_t rail = link.rail.value_or(SIZE_MAX);
  return rail < active_rails_ ? (rail + active_rails_ - first_rail_) % active_rails_ : rail;
}

bool RailTable::is_surplus(const Link& link) const {
  return std::ranges::any_of(channel.links(), [&](const Link& other) {
    const bool both_spare = tier_of(other) == Tier::kSpare && tier_of(link) == Tier::kSpare;
    return other.open() && (both_spare ? other.rail < link.rail : tier_of(other) < tier_of(link));
  });
}

void RailTable::back_off(RailRecord& record) const {
  const int doublings = std::min(record.failures++, kMostBackOffDoublings);
  record.retry_at = commons.loop.now() + kFirstBackOff * (1 << doublings);
}

}  // namespace railmpi::engine
