// No path is left: the job waits, and then ends with what was tried.
#include <algorithm>

#include "base/text.hpp"
#include "engine/rail_set.hpp"
#include "fabric/planner.hpp"

namespace railmpi::engine {
namespace {

constexpr Duration kOutagePulse = std::chrono::milliseconds(500);
// Further spares and fallbacks that never worked are only counted.
constexpr std::size_t kMostListed = 6;

}  // namespace

Duration RailSet::patience() const {
  return std::max<Duration>(shared_.settings.outage_timeout, kGrace);
}

void RailSet::endure_outage() {
  if (const auto since = std::exchange(outage_counted_until_, std::nullopt)) {
    // Time for which this process was stopped says nothing of the network.
    outage_ += std::min(now_ - *since, 4 * kOutagePulse);
  }
  if (channel_.lead() != nullptr) {
    if (!channel_.recovering()) outage_ = {};
    return;
  }
  outage_counted_until_ = now_;
  wake_at(now_ + kOutagePulse);

  const bool is_hopeless = shared_.starting || records_.empty();
  if (outage_ < (is_hopeless ? kGrace : patience())) return;
  if (has_worked_ || !has_untried_rails()) give_up();
}

bool RailSet::has_untried_rails() const {
  for (std::size_t rail = 0; rail < candidate_count(); ++rail) {
    const auto known = records_.find(rail);
    if (usable(rail) && (known == records_.end() || known->second.failures == 0)) return true;
  }
  return false;
}

void RailSet::give_up() const {
  const PeerName self = shared_.bootstrap.job().self;
  const std::string pair = fmt::format("cannot reach rank {}{} on {} from rank {} on {}",
                                       name_.rank, name_.job == self.job ? "" : " of another job",
                                       route_->host_name, self.rank, shared_.host_name);
  shared_.bootstrap.abort(1, printable(fmt::format("{}: {}", pair, what_was_tried())));
  __builtin_unreachable();
}

std::string RailSet::what_was_tried() const {
  std::vector<std::string> entries;
  std::optional<fabric::Problem> likeliest;
  std::size_t unlisted = 0;
  const char* fallback = shared_.settings.use_ucx ? "UCX" : "TCP";
  for (const auto& [rail, record] : records_) {
    const bool is_further_lane = candidate(rail).lane.value_or(0) != 0;
    if (is_further_lane || (record.failures == 0 && !record.trying)) continue;
    const std::size_t room = is_rdma(rail) ? kMostListed - 2 : kMostListed;
    if (!record.worked && candidate(rail).tier >= Tier::kSpare && entries.size() >= room) {
      ++unlisted;
      continue;
    }
    const fabric::Problem problem = problem_on(rail);
    // A fault that a host sees on itself is a fact, and the others are guesses.
    const bool is_surer = likeliest && likeliest->host.empty() &&
                          (!problem.host.empty() || problem.cause == fabric::Cause::kRailLost);
    if (!likeliest || is_surer) likeliest = problem;
    const auto ago = std::chrono::round<std::chrono::seconds>(now_ - record.lost_at).count();
    entries.push_back(
        fmt::format("{} {}, which {}: {}", is_rdma(rail) ? "RDMA" : fallback, describe(rail),
                    record.worked ? fmt::format("worked until {} s ago", ago) : "never worked",
                    problem.message));
  }
  if (unlisted != 0) entries.push_back(fmt::format("and {} more that never worked", unlisted));

  if (!likeliest) {
    const std::string cause = why_no_rdma();
    if (cause.empty()) return "the two ranks allow no transport in common";
    return fabric::to_line(
        fabric::rdma_unused(shared_.host_name, route_->host_name, cause, shared_.settings));
  }
  return fmt::format("no path for {} s{}. Tried {}. Fix: {}. [{}]",
                     std::chrono::round<std::chrono::seconds>(outage_).count(),
                     shared_.settings.require_rdma ? ", and --require rdma forbids TCP" : "",
                     join(entries, "; "), fabric::fix_for(likeliest->cause),
                     fabric::code_of(likeliest->cause));
}

}  // namespace railmpi::engine
