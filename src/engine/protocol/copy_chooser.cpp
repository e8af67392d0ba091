#include "engine/protocol/copy_chooser.hpp"

#include <algorithm>
#include <utility>

namespace railmpi::engine {
namespace {

// In messages.
constexpr int kShortestTrial = 3;
constexpr int kLongestBurst = 64;
// The first trials meet cold pages, so they are soon repeated. The schedule ignores their outcome,
// so that two ranks that exchange messages try each way together: one alone would find it slow.
constexpr int kFirstRestFactor = 8;
constexpr int kRestGrowth = 4;
constexpr int kLastRestFactor = 128;
// An estimate is the mean of about this many bursts.
constexpr float kMemory = 8;
// Interruptions only ever add time, so a longer one counts as this many times the estimate.
constexpr float kSteepestRise = 1.5F;

}  // namespace

CopyWay CopyChooser::begin(Load load, Instant now) { return kind_of(load).begin(now); }

void CopyChooser::end(CopyWay way, Load load, Instant now) {
  kind_of(load).end(way, load.size, now);
}

CopyChooser::Kind& CopyChooser::kind_of(Load load) {
  return kinds_[{wire::load_class(load.size, load.fresh), load.fused}];
}

CopyWay CopyChooser::Kind::begin(Instant now) {
  if (under_way_++ == 0) burst_ = {.start = now};
  return current();
}

void CopyChooser::Kind::end(CopyWay way, std::size_t size, Instant now) {
  burst_.bytes += size;
  ++burst_.messages;
  if (--under_way_ != 0 && burst_.messages < kLongestBurst) return;
  const Burst burst = std::exchange(burst_, {.start = now});
  const float sample =
      static_cast<float>((now - burst.start).count()) / static_cast<float>(burst.bytes);
  if (on_trial_ == kWays) {
    rest(way, sample, burst.messages);
  } else if (way == current()) {
    try_out(sample, burst.messages);
  }
}

// The best sample counts. If it flatters the way, use will soon show that, whereas a way that
// seemed slow would get no second chance before the next trials.
void CopyChooser::Kind::try_out(float sample, int messages) {
  float& estimate = nanoseconds_per_byte_[on_trial_];
  estimate = messages_in_stage_ == 0 ? sample : std::min(estimate, sample);
  messages_in_stage_ += messages;
  if (messages_in_stage_ < kShortestTrial) return;
  messages_in_trials_ += std::exchange(messages_in_stage_, 0);
  if (++on_trial_ < kWays) return;
  rest_factor_ = std::clamp(kRestGrowth * rest_factor_, kFirstRestFactor, kLastRestFactor);
}

void CopyChooser::Kind::rest(CopyWay way, float sample, int messages) {
  float& estimate = nanoseconds_per_byte_[static_cast<std::size_t>(way)];
  estimate += (std::min(sample, estimate * kSteepestRise) - estimate) / kMemory;
  messages_in_stage_ += messages;
  if (messages_in_stage_ < rest_factor_ * messages_in_trials_) return;
  on_trial_ = 0;
  messages_in_stage_ = messages_in_trials_ = 0;
}

CopyWay CopyChooser::Kind::fastest() const {
  return static_cast<CopyWay>(std::ranges::min_element(nanoseconds_per_byte_) -
                              nanoseconds_per_byte_.begin());
}

}  // namespace railmpi::engine
