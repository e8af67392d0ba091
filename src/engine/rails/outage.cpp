#include "engine/rails/outage.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr Duration kOutagePulse = std::chrono::milliseconds(500);
constexpr int kQuestions = 2;
// About what it takes to find out that a link carries nothing.
constexpr Duration kFutileLink = std::chrono::seconds(2);

}  // namespace

void Outage::note_futile_link() {
  counted_ += kFutileLink;
  if (time_out_) time_out_->waited += kFutileLink;
}

void Outage::note_call_taken() {
  if (time_out_) time_out_->host_took_a_call = true;
}

bool Outage::review() {
  const Instant since = std::exchange(counted_until_, std::nullopt).value_or(rails_.now);
  // Time for which this process was stopped says nothing of the network.
  const Duration passed = std::min(rails_.now - since, 4 * kOutagePulse);
  counted_ += passed;
  if (time_out_) time_out_->waited += passed;
  if (rails_.channel.primary() != nullptr) {
    if (rails_.channel.recovering()) return false;
    counted_ = {};
    time_out_.reset();
    return false;
  }
  counted_until_ = rails_.now;
  rails_.review_at(rails_.now + kOutagePulse);

  if (!needs_path()) {
    time_out_.reset();
  } else if (time_out_) {
    return run(*time_out_);
  } else {
    time_out_.emplace();
    if (passed == Duration::zero() || !rails_.has_worked) return false;
    // A path may have come back while nobody needed it.
    for (auto& [rail, record] : rails_.records) record.retry_at = {};
    rails_.review_at(rails_.now);
  }
  return false;
}

bool Outage::run(TimeOut& time_out) {
  const bool is_hopeless = rails_.commons.starting || rails_.records.empty();
  const Duration limit = is_hopeless ? kLauncherGrace : rails_.commons.patience();
  if (time_out.answers < kQuestions && !time_out.reply &&
      time_out.waited >= limit * (time_out.answers + 1) / kQuestions) {
    time_out.asked_at = time_out.waited;
    time_out.reply = rails_.ask_if_stalled();
  }
  if (time_out.reply) weigh_answer(time_out);
  return time_out.answers == kQuestions && (rails_.has_worked || !has_untried_rails());
}

// A rank that only waits to receive needs none: if there is a message, its sender does. But a peer
// that has stopped listening may have died, which not every launcher ends a job for.
bool Outage::needs_path() const {
  const auto is_gone = [](const auto& entry) {
    return entry.second.worked && entry.second.refused;
  };
  return rails_.commons.starting || rails_.channel.holds_up_traffic() ||
         std::ranges::any_of(rails_.records, is_gone);
}

// Only the peer itself can answer a handshake, so a stalled one is as silent as a dead network.
void Outage::weigh_answer(TimeOut& time_out) {
  const Stall stall = *time_out.reply;
  if (stall == Stall::kUnanswered && time_out.waited < time_out.asked_at + kLauncherPatience)
    return;
  const bool is_stalled =
      stall == Stall::kYes || (stall != Stall::kNo && time_out.host_took_a_call);
  rails_.peer_was_stalled |= is_stalled;
  if (is_stalled ||
      (stall == Stall::kNo && !rails_.commons.starting && !rails_.channel.holds_up_traffic())) {
    time_out = {};
  } else {
    time_out.reply.reset();
    ++time_out.answers;
  }
}

bool Outage::has_untried_rails() const {
  for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
    const auto known = rails_.records.find(rail);
    if (rails_.usable(rail) && (known == rails_.records.end() || known->second.failures == 0))
      return true;
  }
  return false;
}

}  // namespace railmpi::engine
