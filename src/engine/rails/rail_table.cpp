#include "engine/rails/rail_table.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr std::uint32_t kFlowLabels = (1U << 20) - 1;
constexpr Duration kFirstBackOff = std::chrono::milliseconds(125);
constexpr int kMostBackOffDoublings = 5;  // to 4 s
// For a rail that may join two fabrics, while another serves.
constexpr int kMostDoublingsIfUnseen = 9;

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
  for (std::size_t rail = 0; rail < size(); ++rail) {
    const Candidate& each = (*this)[rail];
    const bool has_twin = rail > 0 && (*this)[rail - 1].tier == each.tier;
    channel.may_stripe |= has_twin && each.tier <= Tier::kStandby;
    if (each.tier == Tier::kActive) active_.push_back(rail);
  }
  if (active_.empty()) return;

  const auto far_ends = [&](std::size_t rail) {
    const Candidate& each = (*this)[rail];
    return ((own.near_ports & each.port_bits[0]) == 0 ? 1 : 0) +
           ((address.near_ports & each.port_bits[1]) == 0 ? 1 : 0);
  };
  std::ranges::stable_sort(active_, {}, far_ends);
  // The ranks of a host are spread over those that are equally near.
  const transport::RankAddress& lower = commons.bootstrap.job().self < name ? own : address;
  for (auto first = active_.begin(); first != active_.end();) {
    const auto last = std::ranges::upper_bound(active_, far_ends(*first), {}, far_ends);
    std::rotate(first, first + lower.place % (last - first), last);
    first = last;
  }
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
  return preference < active_.size() ? active_[preference] : preference;
}

std::size_t RailTable::preference_of(const Link& link) const {
  const std::size_t rail = link.rail.value_or(SIZE_MAX);
  return rail < active_.size() ? std::ranges::find(active_, rail) - active_.begin() : rail;
}

bool RailTable::is_surplus(const Link& link) const {
  return std::ranges::any_of(channel.links(), [&](const Link& other) {
    const bool both_spare = tier_of(other) == Tier::kSpare && tier_of(link) == Tier::kSpare;
    if (!other.open()) return false;
    return both_spare ? other.rail < link.rail &&
                            (*this)[*other.rail].shares_port_with((*this)[*link.rail])
                      : tier_of(other) < tier_of(link);
  });
}

std::size_t RailTable::stripe_width() const {
  const auto is_first_lane = [this](std::size_t rail) {
    return (*this)[rail].lane.value_or(0) == 0;
  };
  const auto rails = static_cast<std::size_t>(std::ranges::count_if(active_, is_first_lane));
  const std::size_t ranks = commons.bootstrap.job().local_ranks.size();
  return std::max<std::size_t>(commons.settings.tunables.stripe_rails, (rails + ranks - 1) / ranks);
}

StallReply RailTable::ask_if_stalled() const {
  auto kept = std::make_shared<Stall>(Stall::kUnanswered);
  commons.bootstrap.ask(
      {.topic = bootstrap::Topic::kIsStalled, .body = ByteWriter().put(name).take()},
      [kept](const bootstrap::Reply& reply) {
        const Stall told = reply.body.empty() ? Stall::kNo : Stall::kYes;
        *kept = reply.failed() ? Stall::kUnknown : told;
      });
  return kept;
}

void RailTable::back_off(RailRecord& record) const {
  const Link* primary = channel.primary();
  const bool is_unseen =
      !record.worked && primary != nullptr && tier_of(*primary) < Tier::kFallback;
  const int doublings =
      std::min(record.failures++, is_unseen ? kMostDoublingsIfUnseen : kMostBackOffDoublings);
  record.retry_at = commons.loop.now() + kFirstBackOff * (1 << doublings);
}

}  // namespace railmpi::engine
