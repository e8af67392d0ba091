#include "engine/progress/home_cpu.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include "bootstrap/this_host.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

class HomeCpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (cpus.size() < 2) GTEST_SKIP() << "there is only one CPU";
    job.local_cpus = static_cast<int>(cpus.size());
    for (int rank = 0; rank < 3 * job.local_cpus; ++rank) job.local_ranks.push_back(rank);
  }

  // Of 20 new ranks that start on another CPU, since the kernel may move any of them too.
  int count_arrivals(int rank, Duration turn) {
    job.self.rank = rank;
    int arrivals = 0;
    for (int i = 0; i < 20; ++i) {
      bootstrap::allow_cpus(std::span(&cpus[(rank / 3 + 1) % cpus.size()], 1));
      bootstrap::allow_cpus(cpus);
      HomeCpu home(job, [] { return used; });
      home.after_turns(8, Instant(1h));
      used += 8 * turn;
      home.after_turns(16, Instant(1h + 1ms));
      arrivals += sched_getcpu() == cpus[rank / 3] ? 1 : 0;
      EXPECT_EQ(bootstrap::allowed_cpus(), cpus);
    }
    return arrivals;
  }

  static inline Duration used;
  const std::vector<int> cpus = bootstrap::allowed_cpus();
  bootstrap::Job job;
};

TEST_F(HomeCpuTest, MovesARankThatOnlyTakesTurnsAndLeavesItUnbound) {
  for (const int rank : {0, 2, 3, job.local_ranks.back()})
    EXPECT_GT(count_arrivals(rank, 2us), 10) << rank;
}

TEST_F(HomeCpuTest, LeavesARankThatComputes) { EXPECT_LT(count_arrivals(0, 100us), 10); }

}  // namespace
}  // namespace railmpi::engine
