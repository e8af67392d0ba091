#include "engine/rails/probation.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr int kMostProbationDoublings = 5;
constexpr Duration kProbationPulse = std::chrono::milliseconds(250);
// The peer may have made the lesser link because it knows more than we do.
constexpr Duration kSurplusGrace = std::chrono::seconds(2);

}  // namespace

void Probation::begin(Link& link, const RailRecord& record) const {
  link.steady = false;
  link.steady_from += rails_.commons.settings.tunables.rail_probation *
                      (1 << std::min(record.flaps, kMostProbationDoublings));
}

// The marks keep the link busy, so that it breaks if the rail fails again.
void Probation::watch(Link& link) {
  if (link.steady || !link.open() || !link.rail) return;
  const bool has_answered = link.echoed.serial != 0 && !link.awaits_echo();
  if (rails_.now < link.steady_from || !has_answered) {
    if (!link.awaits_echo()) rails_.channel.probe(link);
    return rails_.review_at(rails_.now + kProbationPulse);
  }
  link.steady = true;
  rails_.records[*link.rail].failures = 0;
  reporter_.tell_return(*link.rail);
}

// An idle TCP link would cost every poll a system call.
void Probation::close_surplus() {
  Link& primary = *rails_.channel.primary();
  const auto is_spent = [&](const Link& link) {
    return link.open() && rails_.preference_of(link) > rails_.preference_of(primary) &&
           rails_.is_surplus(link);
  };
  if (!primary.steady || std::ranges::none_of(rails_.channel.links(), is_spent))
    return surplus_.reset();
  if (!surplus_ || surplus_->primary != primary.epoch) {
    surplus_ = {primary.epoch, primary.marked.serial, rails_.now + kSurplusGrace};
    rails_.channel.probe(primary);
  }
  const bool primary_has_answered = serial_distance(primary.echoed.serial, surplus_->serial) > 0;
  if (rails_.now < surplus_->until || !primary_has_answered)
    return rails_.review_at(rails_.now + kSurplusGrace / 2);
  for (Link& link : rails_.channel.links()) {
    if (is_spent(link)) rails_.channel.close_link(link);
  }
  surplus_.reset();
}

}  // namespace railmpi::engine
