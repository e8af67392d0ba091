// A link is lost, and the user is told.
#include <algorithm>

#include "base/text.hpp"
#include "engine/rails/rail_set.hpp"
#include "fabric/plan/planner.hpp"

namespace railmpi::engine {
namespace {

// A rail that fails within this time of its return is flapping.
constexpr Duration kCalm = std::chrono::seconds(10);
// About what it takes to find out that a link carries nothing.
constexpr Duration kFutileLink = std::chrono::seconds(2);
// The end that noticed a fault knows more about it, and only the first line is shown.
constexpr Duration kPeerTellsFirst = std::chrono::milliseconds(500);

std::string end_text(const fabric::RdmaEnd& end) {
  std::string port = fmt::format("{}:{}", end.device, end.port);
  if (end.gid_type == fabric::GidType::kIb) return port;
  return fmt::format("{} ({})", port, end.gid.to_string());
}

std::string end_text(const fabric::TcpEnd& end) {
  if (end.address.is_unspecified()) return "(UCX)";
  return fmt::format("{} ({})", end.interface, end.address.to_string());
}

}  // namespace

void RailSet::on_lost(Link& link, std::string_view reason) {
  if (stopped_) return;
  // Rails that connect and then carry nothing must not keep the job waiting for ever.
  if (channel_.primary() == nullptr && link.holds_slots_until) {
    outage_ += kFutileLink;
    if (time_out_) time_out_->waited += kFutileLink;
  }
  if (link.rail && !has_link(*link.rail) && !is_surplus(link)) {
    const Instant now = shared_.loop.now();
    Record& record = records_[*link.rail];
    const bool flaps = record.lost_at != Instant() && now < link.steady_from + kCalm;
    record.flaps = flaps ? record.flaps + 1 : 0;
    back_off(record);
    if (record.news == Record::News::kNone) {
      record.news = Record::News::kLossUntold;
      record.lost_at = now;
      const bool by_peer = link.state == Link::State::kClosedByPeer;
      record.tell_from = by_peer ? now + kPeerTellsFirst : now;
      record.problem = by_peer ? route_->host_name + " gave it up" : std::string(reason);
      record.lost_tally = &link.tally;
    }
  }
  review();
}

// A peer's death breaks its links too, so a loss is told once the peer has shown that it lives.
void RailSet::tell_losses() {
  const bool peer_lives = channel_.primary() != nullptr && !channel_.recovering();
  for (auto& [rail, record] : records_) {
    if (record.news != Record::News::kLossUntold) continue;
    const Instant due = peer_lives ? record.tell_from : record.lost_at + kGrace;
    if (now_ >= due) {
      tell_loss(rail);
    } else {
      wake_at(due);
    }
  }
}

void RailSet::tell_loss(std::size_t rail) {
  records_[rail].news = Record::News::kLossTold;
  ++records_[rail].lost_tally->outages;
  const Link* primary = channel_.primary();
  const std::string outlook =
      primary == nullptr
          ? fmt::format("no other answers yet, and a message may wait for up to {} s",
                        std::chrono::duration<double>(patience()).count())
          : fmt::format("{} now sends by {} ({})", shared_.host_name, primary->tally.path.device,
                        primary->tally.path.kind);
  fabric::Problem problem = problem_on(rail);
  problem.message =
      fmt::format("lost the rail {}: {}; {}", describe(rail), problem.message, outlook);
  tell(rail, true, fabric::to_line(fabric::to_finding(problem, fabric::Severity::kWarning)));
}

void RailSet::tell(std::size_t rail, bool lost, const std::string& line) {
  const bootstrap::RailNews news{describe(rail), lost, printable(line)};
  if (shared_.news.passes(news)) shared_.bootstrap.announce(news);
}

void RailSet::warn_if_rdma_unused() {
  if (has_had_rdma_ || has_warned_ || tier_of(*channel_.primary()) != Tier::kFallback) return;
  // The end that was called has yet to find out.
  const std::string cause = why_no_rdma();
  if (cause.empty()) return;
  has_warned_ = true;
  shared_.bootstrap.warn(
      fabric::rdma_unused(shared_.host_name, route_->host_name, cause, shared_.settings));
}

// Empty if no RDMA was planned, or none has failed.
std::string RailSet::why_no_rdma() const {
  if (candidate_count() == 0 || !is_rdma(0)) return {};
  // The best rail's reason is the one that matters.
  if (usable(0)) return candidate(in_turn(0)).failure;
  const bool is_ours = shared_.networks.serving(candidate(0).rail) == nullptr;
  const std::string& problem = (is_ours ? shared_.networks.address : address_).rdma_problem;
  return fmt::format("rank {} could not use its RDMA ports: {}",
                     is_ours ? shared_.bootstrap.job().self.rank : name_.rank,
                     problem.empty() ? "it sees none, or its settings leave them out" : problem);
}

// What this host can see for itself comes before what a connection reported.
fabric::Problem RailSet::problem_on(std::size_t rail) const {
  const transport::Rail& way = candidate(rail).rail;
  if (std::optional<fabric::Problem> local = shared_.networks.serving(way)->diagnose(way)) {
    local->host = shared_.host_name;
    local->message = fmt::format("on {}, {}", shared_.host_name, local->message);
    return *local;
  }
  const Record& record = records_.at(rail);
  const fabric::Cause cause = record.worked   ? fabric::Cause::kRailLost
                              : is_rdma(rail) ? fabric::Cause::kRailUnreachable
                                              : fabric::Cause::kTcpUnreachable;
  return {cause, "", record.problem.empty() ? "no answer yet" : record.problem};
}

// The same words at both ends.
std::string RailSet::describe(std::size_t rail) const {
  return std::visit(
      [this](const auto& way) {
        const std::string here = fmt::format("{} {}", shared_.host_name, end_text(way.ends[0]));
        const std::string there = fmt::format("{} {}", route_->host_name, end_text(way.ends[1]));
        return fmt::format("between {} and {}", std::min(here, there), std::max(here, there));
      },
      candidate(rail).rail);
}

}  // namespace railmpi::engine
