// Connections are attempted: to find any path when there is none, and to get better ones back.
#include <algorithm>

#include "engine/rails/rail_set.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// The head start that a rail gets over the next; its attempt goes on after that. A first contact
// may meet a peer that is still starting, or has thousands of others to answer.
constexpr Duration kFirstHeadStart = 2s;
constexpr Duration kHeadStart = 500ms;
// For a rail that has failed with another rank of that host.
constexpr Duration kDoubtfulHeadStart = 20ms;
// How long RDMA gets, in those three cases, before a fallback is tried beside it.
constexpr std::chrono::seconds kRdmaFirstContact = 12s;
constexpr Duration kRdmaAfterLoss = 2s;
constexpr Duration kRdmaDoubtful = 100ms;

// A fallback's attempt does not go on, so this is long enough for any host's kernel to answer.
constexpr Duration kDoubtfulFallback = 100ms;

constexpr Duration kFirstBackOff = 125ms;
constexpr int kMostBackOffDoublings = 5;  // to 4 s

}  // namespace

void RailSet::search() {
  const bool rdma_may_answer = search_rdma();
  if (rdma_may_answer) {
    const bool doubtful = !candidate(in_turn(0)).failure.empty();
    const Duration patience = has_worked_ ? kRdmaAfterLoss
                              : doubtful  ? kRdmaDoubtful
                                          : kRdmaFirstContact;
    const Duration waited = outage_ + (now_ - outage_counted_until_.value_or(now_));
    if (waited < patience) return wake_at(now_ + patience - waited);
    // Its attempt goes on, but the job may end before that has anything to report.
    std::string& failure = route_->candidates[in_turn(0)].failure;
    if (!has_worked_ && failure.empty()) {
      failure = fmt::format("no connection came about in {} s", kRdmaFirstContact.count());
    }
  }
  search_fallbacks();
}

// Says whether some rail has yet to fail.
bool RailSet::search_rdma() {
  bool may_answer = false;
  bool next_must_wait = false;
  for (std::size_t turn = 0; turn < candidate_count() && is_rdma(turn); ++turn) {
    const std::size_t rail = in_turn(turn);
    if (!usable(rail)) continue;
    const auto known = records_.find(rail);
    if (known != records_.end() && known->second.failures > 0) {
      if (candidate(rail).tier != Tier::kSpare || known->second.worked) try_when_due(rail);
      continue;
    }
    may_answer = true;
    if (next_must_wait) continue;
    try_when_due(rail);
    const Duration head_start = !candidate(rail).failure.empty() ? kDoubtfulHeadStart
                                : !has_worked_ && turn == 0      ? kFirstHeadStart
                                                                 : kHeadStart;
    const Instant until = records_[rail].tried_at + head_start;
    next_must_wait = now_ < until;
    if (next_must_wait) wake_at(until);
  }
  if (!next_must_wait) probe_one_spare();
  return may_answer;
}

// One at a time: the untried in their order, and then whichever has waited longest. Those that have
// failed with another rank of that host come last among the untried.
void RailSet::search_fallbacks() {
  std::optional<std::size_t> under_way;
  std::optional<std::size_t> best;
  const auto merit = [this](std::size_t rail) {
    return std::tuple(records_[rail].retry_at, !candidate(rail).failure.empty(),
                      has_had_rdma_ && candidate(rail).shares_cable);
  };
  for (std::size_t rail = 0; rail < candidate_count(); ++rail) {
    if (is_rdma(rail) || !usable(rail)) continue;
    if (records_[rail].trying) {
      under_way = rail;
    } else if (!best || merit(rail) < merit(*best)) {
      best = rail;
    }
  }
  if (under_way) return watch_fallback(*under_way, best);
  if (!best) return;
  try_when_due(*best);
  if (records_[*best].trying) wake_at(now_ + kDoubtfulFallback);
}

// A firewall is silent, so a network gets only a head start while another has yet to fail.
void RailSet::watch_fallback(std::size_t rail, std::optional<std::size_t> next) {
  transport::Network& network = *shared_.networks.serving(candidate(rail).rail);
  const Duration waited = now_ - records_[rail].tried_at;
  if (network.reach_of(name_) == transport::Reach::kHostWaits) {
    if (time_out_) time_out_->host_took_a_call = true;
    peer_was_stalled_ |= waited >= kFirstHeadStart;
    return;
  }
  if (!next || records_[*next].failures > 0) return;
  const Duration head_start =
      shared_.doubted_sources.contains(source_of(rail)) ? kDoubtfulFallback : kFirstHeadStart;
  if (waited < head_start) return wake_at(now_ + head_start - waited);
  network.hurry(name_);
}

const Address& RailSet::source_of(std::size_t fallback) const {
  return std::get<fabric::TcpRail>(candidate(fallback).rail).ends[0].address;
}

// One end or the other has found the networks before it closed. A site's hosts tend to have the
// same firewall.
void RailSet::learn_from_first_link(const Link& link) {
  if (tier_of(link) != Tier::kFallback) return;
  for (std::size_t rail = 0; rail < *link.rail; ++rail) {
    if (is_rdma(rail)) continue;
    shared_.doubted_sources.insert(source_of(rail));
    std::string& failure = route_->candidates[rail].failure;
    if (failure.empty()) failure = "the peer passed it over";
  }
  shared_.doubted_sources.erase(source_of(*link.rail));
}

// With a primary link, a rail is wanted if it would be a better one, or one more stripe.
void RailSet::probe_rails() {
  const Link& primary = *channel_.primary();
  const Tier tier = tier_of(primary);
  for (std::size_t turn = 0; turn < candidate_count(); ++turn) {
    const std::size_t rail = in_turn(turn);
    if (candidate(rail).tier > std::min(tier, Tier::kStandby)) break;
    const auto known = records_.find(rail);
    const bool was_lost = known != records_.end() && known->second.news != Record::News::kNone;
    const bool wanted = turn < turn_of(primary) || channel_.wants_stripes() || was_lost;
    if (wanted && usable(rail)) try_when_due(rail);
  }
  if (tier >= Tier::kFallback) probe_one_spare();
}

// There may be many, and most lead nowhere, so they take turns.
void RailSet::probe_one_spare() {
  std::optional<std::size_t> next;
  bool is_taken = false;
  for (std::size_t rail = 0; rail < candidate_count(); ++rail) {
    if (candidate(rail).tier != Tier::kSpare || !usable(rail) || has_link(rail)) continue;
    const Record& record = records_[rail];
    if (record.worked) {
      try_when_due(rail);
    } else if (record.trying) {
      is_taken = true;
    } else if (!next || record.retry_at < records_[*next].retry_at) {
      next = rail;
    }
  }
  if (next && !is_taken) try_when_due(*next);
}

void RailSet::try_when_due(std::size_t rail) {
  Record& record = records_[rail];
  if (record.trying || has_link(rail)) return;
  if (now_ < record.retry_at) return wake_at(record.retry_at);
  record.trying = true;
  record.tried_at = now_;
  const transport::Rail way = rail_at(rail);
  shared_.networks.serving(way)->connect(name_, Networks::address_for(way, address_), way);
}

void RailSet::on_connect_failed(const transport::Rail& rail, std::string_view reason) {
  for (auto& [index, record] : records_) {
    if (!record.trying || rail_at(index) != rail) continue;
    record.trying = false;
    const transport::Reach reach = shared_.networks.serving(rail)->reach_of(name_);
    record.refused = reach == transport::Reach::kHostRefuses;
    // Why it was lost says more than why it stays away.
    if (record.news == Record::News::kNone) record.problem = reason;
    back_off(record);
    if (reach == transport::Reach::kHostWaits) {
      record.retry_at = shared_.loop.now();
    } else {
      route_->candidates[index].failure = reason;
    }
  }
  review();
}

void RailSet::back_off(Record& record) {
  const int doublings = std::min(record.failures++, kMostBackOffDoublings);
  record.retry_at = shared_.loop.now() + kFirstBackOff * (1 << doublings);
}

}  // namespace railmpi::engine
