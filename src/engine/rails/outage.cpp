// No path is left: the job waits, and if something cannot be delivered it ends with what was tried.
#include <algorithm>

#include "base/text.hpp"
#include "engine/rails/rail_set.hpp"
#include "fabric/plan/planner.hpp"

namespace railmpi::engine {
namespace {

constexpr Duration kOutagePulse = std::chrono::milliseconds(500);
// Longer than a roll call of the job takes. The launcher's own network may be out too.
constexpr Duration kLauncherPatience = std::chrono::seconds(15);
constexpr int kQuestions = 2;
// Further spares and fallbacks that never worked are only counted.
constexpr std::size_t kMostListed = 6;

}  // namespace

Duration RailSet::patience() const {
  return std::max<Duration>(shared_.settings.outage_timeout, kGrace);
}

void RailSet::endure_outage() {
  const Instant since = std::exchange(outage_counted_until_, std::nullopt).value_or(now_);
  // Time for which this process was stopped says nothing of the network.
  const Duration passed = std::min(now_ - since, 4 * kOutagePulse);
  outage_ += passed;
  if (time_out_) time_out_->waited += passed;
  if (channel_.primary() != nullptr) {
    if (channel_.recovering()) return;
    outage_ = {};
    return time_out_.reset();
  }
  outage_counted_until_ = now_;
  wake_at(now_ + kOutagePulse);

  if (!needs_path()) return time_out_.reset();
  if (!time_out_) {
    time_out_.emplace();
    if (passed == Duration::zero() || !has_worked_) return;
    // A path may have come back while nobody needed it.
    for (auto& [rail, record] : records_) record.retry_at = {};
    return wake_at(now_);
  }

  const Duration limit = shared_.starting || records_.empty() ? kGrace : patience();
  TimeOut& time_out = *time_out_;
  if (time_out.answers < kQuestions && !time_out.reply &&
      time_out.waited >= limit * (time_out.answers + 1) / kQuestions) {
    ask_if_stalled();
  }
  if (time_out.reply) weigh_answer();
  if (time_out.answers == kQuestions && (has_worked_ || !has_untried_rails())) give_up();
}

bool RailSet::has_traffic() const {
  return channel_.has_undelivered_frames() || peer_.has_queued_frames() ||
         channel_.starves_others();
}

// A rank that only waits to receive needs none: if there is a message, its sender does. But a peer
// that has stopped listening may have died, which not every launcher ends a job for.
bool RailSet::needs_path() const {
  const auto is_gone = [](const auto& entry) {
    return entry.second.worked && entry.second.refused;
  };
  return shared_.starting || has_traffic() || std::ranges::any_of(records_, is_gone);
}

void RailSet::ask_if_stalled() {
  time_out_->asked_at = time_out_->waited;
  time_out_->reply = std::make_shared<std::optional<bootstrap::Reply>>();
  shared_.bootstrap.ask(
      {.topic = bootstrap::Topic::kIsStalled, .body = ByteWriter().put(name_).take()},
      [kept = time_out_->reply](bootstrap::Reply reply) { *kept = std::move(reply); });
}

// Only the peer itself can answer a handshake, so one that is stalled is as silent as a dead
// network.
void RailSet::weigh_answer() {
  TimeOut& time_out = *time_out_;
  const std::optional<bootstrap::Reply>& reply = *time_out.reply;
  if (!reply && time_out.waited < time_out.asked_at + kLauncherPatience) return;
  const bool launcher_knows = reply && !reply->failed();
  const bool is_stalled = launcher_knows ? !reply->body.empty() : time_out.host_took_a_call;
  peer_was_stalled_ |= is_stalled;
  if (is_stalled || (launcher_knows && !shared_.starting && !has_traffic())) {
    time_out = {};
  } else {
    time_out.reply.reset();
    ++time_out.answers;
  }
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
