#include "engine/rails/suspicion.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr int kMissedPings = 2;
constexpr Duration kLongestPingPause = std::chrono::milliseconds(100);
// After a mistake the margin is this many times doubled, and it then halves at this pace. The
// queue that misled is likely to stay, and to mislead with other peers too.
constexpr int kDoublingsAfterMistake = 8;
constexpr Duration kMistakeHalfLife = std::chrono::seconds(10);
constexpr Duration kReplyPulse = std::chrono::milliseconds(250);

bool is_in_doubt(const Link& link) { return link.open() && link.silent; }

}  // namespace

bool Suspicion::has_other_rail() const {
  std::size_t count = 0;
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    if (rails_[rail].tier <= Tier::kStandby && rails_.usable(rail)) ++count;
  }
  return count > 1;
}

void Suspicion::on_connected(Link& link) {
  if (!link.rail || !rails_.is_rdma(*link.rail) || !has_other_rail()) return;
  rails_.provider_of(*link.rail)->watch(link.connection);
  if (!std::exchange(wants_other_rail_, false)) return;
  // Its handshake has done what a ping would.
  for (Link& other : rails_.channel.links()) {
    if (is_in_doubt(other) && !other.has_ponged) other.missed_pings = 1;
  }
  round_.reset();
  next_round_ = {};
  pause_ = {};
}

void Suspicion::review() {
  std::list<Link>& links = rails_.channel.links();
  const auto datagrams = std::ranges::find_if(
      links, [](const Link& link) { return is_in_doubt(link) && link.connection.is_datagram(); });
  if (datagrams != links.end()) {
    excuse_if_stalled(*datagrams);
  } else {
    ask_at_.reset();
    reply_.reset();
  }

  if (std::ranges::none_of(links, is_in_doubt) || !has_other_rail()) {
    round_.reset();
    pause_ = {};
    wants_other_rail_ = false;
    return;
  }
  if (round_) watch_round(*round_);
  if (round_ || std::ranges::none_of(links, is_in_doubt)) return;
  rails_.now < next_round_ ? rails_.review_at(next_round_) : begin_round();
}

void Suspicion::note_mistake() { rails_.commons.last_mistake = rails_.commons.loop.now(); }

// How long a pong may take.
Duration Suspicion::margin() const {
  const std::optional<Instant>& mistake = rails_.commons.last_mistake;
  const auto halvings =
      mistake ? (rails_.now - *mistake) / kMistakeHalfLife : kDoublingsAfterMistake;
  const auto doublings = std::max<std::int64_t>(kDoublingsAfterMistake - halvings, 0);
  return std::max(rails_.commons.settings.tunables.rail_silence * (1 << doublings), slowest_pong_);
}

void Suspicion::begin_round() {
  round_ = {rails_.now, {}};
  for (Link& link : rails_.channel.links()) {
    if (std::exchange(link.has_ponged, false)) link.missed_pings = 0;
    if (link.open() && link.rail) rails_.provider_of(*link.rail)->ping(link.connection);
  }
  rails_.review_at(rails_.now + std::max(margin(), pause_));
}

void Suspicion::watch_round(Round& round) {
  std::list<Link>& links = rails_.channel.links();
  const auto has_missed = [](const Link& link) { return is_in_doubt(link) && !link.has_ponged; };
  if (!round.first_pong && std::ranges::any_of(links, &Link::has_ponged)) {
    round.first_pong = rails_.now;
  }
  const Duration longer_pause = std::min(std::max(2 * pause_, margin()), kLongestPingPause);
  if (std::ranges::none_of(links, has_missed)) {
    slowest_pong_ =
        std::max(slowest_pong_ * 3 / 4, std::min(rails_.now - round.began, kLongestPingPause / 2));
    pause_ = longer_pause;
    next_round_ = rails_.now + pause_;
    wants_other_rail_ = false;
    return round_.reset();
  }

  const Instant end =
      round.first_pong ? *round.first_pong + 2 * std::max(margin(), *round.first_pong - round.began)
                       : round.began + std::max(margin(), pause_);
  if (rails_.now < end) return rails_.review_at(end);
  wants_other_rail_ = !round.first_pong;
  if (wants_other_rail_) pause_ = longer_pause;
  for (Link& link : links) {
    if (round.first_pong && has_missed(link) && ++link.missed_pings >= kMissedPings) {
      rails_.channel.close_link(link, Link::State::kSuspected);
    }
  }
  round_.reset();
}

// An adapter answers for a stopped process, but nobody answers its datagrams.
void Suspicion::excuse_if_stalled(Link& link) {
  const Duration interval = rails_.commons.settings.tunables.rdma_patience() / 2;
  if (!ask_at_) ask_at_ = rails_.now + interval;
  if (*ask_at_ == Instant::max()) return;
  if (rails_.now < *ask_at_) return rails_.review_at(*ask_at_);
  if (!reply_) reply_ = rails_.ask_if_stalled();

  if (*reply_ == Stall::kUnanswered && rails_.now < *ask_at_ + kLauncherPatience) {
    if (rails_.now >= *ask_at_ + interval / 2) link.connection.excuse_silence();
    return rails_.review_at(rails_.now + kReplyPulse);
  }
  const bool is_stalled = *reply_ == Stall::kYes;
  reply_.reset();
  ask_at_ = is_stalled ? rails_.now + interval : Instant::max();
  if (!is_stalled) return;
  for (Link& each : rails_.channel.links()) each.connection.excuse_silence();
  rails_.review_at(*ask_at_);
}

}  // namespace railmpi::engine
