#include "engine/copy_chooser.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

constexpr int kTrialLength = 3;
// An estimate is the mean of about this many messages.
constexpr std::uint8_t kLongestMemory = 8;
// Interruptions only ever add time, so a longer one counts as this many times the estimate.
constexpr float kSteepestRise = 1.5F;

}  // namespace

CopyChooser::Kind& CopyChooser::kind_of(Load load) {
  if (kinds_.empty()) kinds_.resize(4 * kSizeClasses);
  const std::size_t halvings = std::bit_width(kLargest / load.size) - 1;
  const std::size_t flavour = (load.fresh ? 1 : 0) + (load.fused ? 2 : 0);
  return kinds_[4 * std::min(halvings, kSizeClasses - 1) + flavour];
}

CopyWay CopyChooser::choose(Load load) {
  Kind& known = kind_of(load);
  const int turn = known.turn++;
  const auto& times = known.nanoseconds_per_byte;
  if (turn < kTrialLength * std::ssize(times)) return static_cast<CopyWay>(turn / kTrialLength);
  return static_cast<CopyWay>(std::ranges::min_element(times) - times.begin());
}

void CopyChooser::record(CopyWay way, Load load, Instant start, Instant end) {
  // A message that queued behind another was not being copied meanwhile.
  const Duration time = end - std::max(start, std::exchange(last_end_, end));
  const float sample = static_cast<float>(time.count()) / static_cast<float>(load.size);
  Kind& known = kind_of(load);
  float& estimate = known.nanoseconds_per_byte[static_cast<std::size_t>(way)];
  if (estimate == 0) estimate = sample;
  // The first message of a run finds the caches as another way left them.
  if (std::exchange(known.last_way, way) != way) {
    known.run = 0;
    return;
  }
  if (known.run < kLongestMemory) ++known.run;
  estimate += (std::min(sample, estimate * kSteepestRise) - estimate) / known.run;
}

}  // namespace railmpi::engine
