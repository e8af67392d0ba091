#include "engine/progress/idler.hpp"

#include <utility>

#include "topology/cpu_quota.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kPollsPerLook = 32;
// A longer gap between two looks at the clock means that something else ran on this processor.
constexpr Duration kLongestGap = 200us;
// One gap is noise. Two this close show a rival, which is then assumed to stay for a while.
constexpr Duration kRivalsPace = 50ms;
constexpr Duration kRivalsStay = 1s;

}  // namespace

Idler::Idler(EventLoop& loop, const bootstrap::Job& job, const Tunables& tunables)
    : loop_(loop), spinning_time_(tunables.spin_time) {
  const auto ranks = static_cast<double>(job.local_ranks.size());
  const bool over_quota = ranks > cpu_quota().value_or(ranks);
  crowded_ = over_quota || ranks > job.local_cpus;
  has_spare_cpu_ = !over_quota && 2 * ranks <= job.local_cpus;
  polls_per_look_ = crowded_ ? 1 : kPollsPerLook;
  // A yield that finds nothing else to run still spends the quota.
  waking_time_ = over_quota ? 20us : crowded_ ? tunables.crowded_yield_time : tunables.yield_time;
}

bool Idler::stay_awake(Spell& spell) {
  if (spell.drowsy) return false;
  const Instant now = loop_.now();
  if (!spell.start) spell.start = spell.last_look = now;
  // Ranks that share a processor expect to take turns.
  if (now - std::exchange(spell.last_look, now) > kLongestGap && !crowded_) note_gap(now);

  const Duration waited = now - *spell.start;
  const bool spins = !crowded_ && waited < spinning_time_;
  spell.blind_polls = spins ? 0 : polls_per_look_ - 1;
  if (spins) return true;
  // The rival may be the very thing that we wait for: a software RDMA device, the kernel's TCP, or
  // a thread of the program. Yielding would still take half of the processor from it.
  spell.drowsy = waited >= waking_time_ || now < rival_until_;
  if (!spell.drowsy) loop_.yield();
  return !spell.drowsy;
}

void Idler::note_gap(Instant now) {
  if (now - std::exchange(last_gap_, now) < kRivalsPace) rival_until_ = now + kRivalsStay;
}

}  // namespace railmpi::engine
