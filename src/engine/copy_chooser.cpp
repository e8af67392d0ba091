#include "engine/copy_chooser.hpp"

#include <algorithm>

namespace railmpi::engine {
namespace {

// The first message of a trial finds the caches as the other way left them.
constexpr int kTrialLength = 2;
// Interruptions only ever add time, so an estimate falls at once but rises by this at most.
constexpr float kSteepestRise = 1.25F;

}  // namespace

CopyChooser::SizeClass& CopyChooser::class_of(std::size_t size) {
  const std::size_t halvings = std::bit_width(kLargest / size) - 1;
  return classes_[std::min(halvings, classes_.size() - 1)];
}

CopyWay CopyChooser::choose(std::size_t size) {
  SizeClass& known = class_of(size);
  const int turn = known.turn++;
  if (turn < kTrialLength) return CopyWay::kSingle;
  if (turn < 2 * kTrialLength) return CopyWay::kPipelined;
  const auto [single, pipelined] = known.nanoseconds_per_byte;
  return pipelined < single ? CopyWay::kPipelined : CopyWay::kSingle;
}

void CopyChooser::record(CopyWay way, std::size_t size, Instant start, Instant end) {
  // A message that queued behind another was not being copied meanwhile.
  const Duration time = end - std::max(start, std::exchange(last_end_, end));
  const float sample = static_cast<float>(time.count()) / static_cast<float>(size);
  float& estimate = class_of(size).nanoseconds_per_byte[static_cast<std::size_t>(way)];
  estimate = estimate == 0 ? sample : std::min(sample, estimate * kSteepestRise);
}

}  // namespace railmpi::engine
