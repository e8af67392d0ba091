#include "engine/progress/home_cpu.hpp"

#include <sched.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "bootstrap/this_host.hpp"

namespace railmpi::engine {
namespace {

// A rank whose turns take more is computing.
constexpr Duration kLightTurn = std::chrono::microseconds(20);
constexpr Duration kTimeToMeasure = std::chrono::microseconds(200);
// A move takes some tens of microseconds. The pause grows while the kernel moves the rank away
// again, as it does from a CPU that another job keeps busy.
constexpr Duration kShortestPause = std::chrono::milliseconds(5);
constexpr Duration kLongestPause = std::chrono::milliseconds(80);

}  // namespace

Duration cpu_time_used() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

// Neighbours share a CPU, and so its caches.
HomeCpu::HomeCpu(const bootstrap::Job& job, Duration (*cpu_time)())
    : cpu_time_(cpu_time), cpus_(job.local_cpus) {
  const std::vector<int>& ranks = job.local_ranks;
  const auto own = std::ranges::find(ranks, static_cast<int>(job.self.rank));
  if (own != ranks.end()) place_ = (own - ranks.begin()) * cpus_ / ranks.size();
}

void HomeCpu::after_turns(std::uint32_t turns, Instant now) {
  if (cpus_ < 2 || now < next_look_) return;
  const std::optional<Usage> since = std::exchange(since_, {});
  if (sched_getcpu() == cpu_) {
    pause_ = {};
  } else if (!since) {
    since_ = {turns, cpu_time_()};
    next_look_ = now + kTimeToMeasure;
  } else if (cpu_time_() - since->cpu_time < (turns - since->turns) * kLightTurn) {
    pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
    next_look_ = now + pause_;
    move_home();
  } else {
    next_look_ = now + kShortestPause;
  }
}

void HomeCpu::move_home() {
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  // Whoever has bound this thread has a plan for it.
  if (allowed.size() != cpus_) return;
  cpu_ = allowed[place_];
  if (bootstrap::allow_cpus(std::span(&cpu_, 1))) bootstrap::allow_cpus(allowed);
}

}  // namespace railmpi::engine
