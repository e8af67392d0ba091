// A lost rail is connected again: it must prove steady, and then what stood in for it is closed.
#include <algorithm>

#include "engine/rails/rail_set.hpp"

namespace railmpi::engine {
namespace {

constexpr Duration kProbation = std::chrono::seconds(1);
constexpr int kMostProbationDoublings = 5;
constexpr Duration kProbationPulse = std::chrono::milliseconds(250);
// The peer may have made the lesser link because it knows more than we do.
constexpr Duration kSurplusGrace = std::chrono::seconds(2);

}  // namespace

void RailSet::begin_probation(Link& link, const Record& record) {
  link.steady = false;
  link.steady_from += kProbation * (1 << std::min(record.flaps, kMostProbationDoublings));
}

// The marks keep the link busy, so that it breaks if the rail fails again.
void RailSet::watch_probation(Link& link) {
  if (link.steady || !link.open() || !link.rail) return;
  const bool has_answered = link.echoed.serial != 0 && !link.awaits_echo();
  if (now_ < link.steady_from || !has_answered) {
    if (!link.awaits_echo()) channel_.probe(link);
    return wake_at(now_ + kProbationPulse);
  }
  link.steady = true;
  Record& record = records_[*link.rail];
  record.failures = 0;
  if (record.news == Record::News::kLossUntold) tell_loss(*link.rail);
  if (std::exchange(record.news, Record::News::kNone) == Record::News::kNone) return;
  tell(*link.rail, false,
       fmt::format("note: regained the rail {}, after {} s", describe(*link.rail),
                   std::chrono::round<std::chrono::seconds>(now_ - record.lost_at).count()));
}

// Whether another link is of a better tier, or a better spare. Both ends see that alike.
bool RailSet::is_surplus(const Link& link) const {
  return std::ranges::any_of(channel_.links(), [&](const Link& other) {
    const bool both_spare = tier_of(other) == Tier::kSpare && tier_of(link) == Tier::kSpare;
    return other.open() && (both_spare ? other.rail < link.rail : tier_of(other) < tier_of(link));
  });
}

// An idle TCP link would cost every poll a system call.
void RailSet::close_surplus() {
  Link& primary = *channel_.primary();
  const auto is_spent = [&](const Link& link) {
    return link.open() && turn_of(link) > turn_of(primary) && is_surplus(link);
  };
  if (!primary.steady || std::ranges::none_of(channel_.links(), is_spent)) return surplus_.reset();
  if (!surplus_ || surplus_->primary != primary.epoch) {
    surplus_ = {primary.epoch, primary.marked.serial, now_ + kSurplusGrace};
    channel_.probe(primary);
  }
  const bool primary_has_answered =
      static_cast<std::int32_t>(primary.echoed.serial - surplus_->serial) > 0;
  if (now_ < surplus_->until || !primary_has_answered) return wake_at(now_ + kSurplusGrace / 2);
  for (Link& link : channel_.links()) {
    if (is_spent(link)) channel_.close(link);
  }
  surplus_.reset();
}

}  // namespace railmpi::engine
