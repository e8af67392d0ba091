#include "engine/idler.hpp"

#include "base/cpus.hpp"

namespace railmpi::engine {

using namespace std::chrono_literals;

Idler::Idler(EventLoop& loop, const bootstrap::Job& job) : loop_(loop) {
  const auto ranks = static_cast<double>(job.local_ranks.size());
  const bool over_quota = ranks > cpu_quota().value_or(ranks);
  crowded_ = over_quota || ranks > job.local_cpus;
  spin_polls_ = crowded_ ? 0 : 2000;
  // A yield that finds nothing else to run still spends the quota.
  yield_time_ = over_quota ? 20us : crowded_ ? 1ms : 20ms;
}

bool Idler::yield(Spell& spell) {
  const Instant now = loop_.now();
  if (spell.polls == spin_polls_ + 1) spell.sleep_from = now + yield_time_;
  if (now >= spell.sleep_from) return false;
  loop_.yield();
  return true;
}

}  // namespace railmpi::engine
