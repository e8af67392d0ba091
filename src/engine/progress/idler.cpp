#include "engine/progress/idler.hpp"

#include <algorithm>
#include <utility>

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kPollsPerLook = 32;
// In a crowd, between looks at the clock. Most waits end in fewer.
constexpr std::uint32_t kTurnsPerLook = 8;
// A longer gap between two looks at the clock means that something else ran on this processor.
constexpr Duration kLongestGap = 200us;
// One gap is noise. Two this close show a rival, which is then assumed to stay for a while.
constexpr Duration kRivalsPace = 50ms;
constexpr Duration kRivalsStay = 1s;

}  // namespace

Idler::Idler(EventLoop& loop, const bootstrap::Job& job, const Tunables& tunables,
             std::optional<double> quota)
    : loop_(loop), spinning_time_(tunables.spin_time), home_(job) {
  const auto ranks = static_cast<double>(job.local_ranks.size());
  const double cpus = job.local_cpus;
  crowded_ = ranks > cpus;
  has_spare_cpu_ = 2 * ranks <= std::min(cpus, quota.value_or(cpus));
  polls_per_look_ = crowded_ ? 1 : kPollsPerLook;
  waking_time_ = crowded_ ? tunables.crowded_yield_time : tunables.yield_time;
  // A rank that waits awake spends a quota too, and the job is then stopped for the share of that
  // time by which the quota falls short. It may lose as much that way as a sleep would cost.
  if (const double busy = std::min(ranks, cpus); quota && *quota < busy) {
    const auto affordable = spinning_time_ / (1 - *quota / busy);
    if (affordable < waking_time_) waking_time_ = std::chrono::duration_cast<Duration>(affordable);
  }
}

bool Idler::stay_awake(Spell& spell) {
  if (spell.drowsy) return false;
  if (crowded_) return stay_awake_in_crowd(spell);
  const Instant now = loop_.now();
  if (!spell.start) spell.start = spell.last_look = now;
  if (now - std::exchange(spell.last_look, now) > kLongestGap) note_gap(now);

  const Duration waited = now - *spell.start;
  const bool spins = waited < spinning_time_;
  spell.blind_polls = spins ? 0 : polls_per_look_ - 1;
  if (spins) return true;
  // The rival may be the very thing that we wait for: a software RDMA device, the kernel's TCP, or
  // a thread of the program. Yielding would still take half of the processor from it.
  spell.drowsy = waited >= waking_time_ || now < rival_until_;
  if (!spell.drowsy) loop_.yield();
  return !spell.drowsy;
}

bool Idler::stay_awake_in_crowd(Spell& spell) {
  if (++spell.turns % kTurnsPerLook == 0) {
    const Instant now = loop_.now();
    if (!spell.start) spell.start = now;
    spell.drowsy = now - *spell.start >= waking_time_;
  }
  if (!spell.drowsy) take_turns();
  return !spell.drowsy;
}

void Idler::take_turns() {
  if (++turns_ % kTurnsPerLook == 0) home_.after_turns(turns_, loop_.now());
  loop_.yield();
}

void Idler::note_gap(Instant now) {
  if (now - std::exchange(last_gap_, now) < kRivalsPace) rival_until_ = now + kRivalsStay;
}

}  // namespace railmpi::engine
