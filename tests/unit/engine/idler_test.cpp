#include "engine/progress/idler.hpp"

#include <gtest/gtest.h>

#include "scripted_loop.hpp"
#include "topology/cpu_quota.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

class IdlerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (cpu_quota().value_or(1) < 1) GTEST_SKIP() << "under this CPU quota every rank is crowded";
  }

  Idler idler_with_cpus(int cpus) {
    bootstrap::Job job;
    job.local_ranks = {0};
    job.local_cpus = cpus;
    return {loop, job};
  }

  Duration time_awake(Idler& idler) {
    const Instant start = loop.time;
    loop.yields = 0;
    for (Idler::Spell spell; !idler.should_sleep(spell);) loop.time += 20ns;
    return loop.time - start;
  }

  ScriptedLoop loop;
};

TEST_F(IdlerTest, NeverSpinsOnACrowdedHost) {
  Idler idler = idler_with_cpus(0);
  Idler::Spell spell;
  EXPECT_FALSE(idler.should_sleep(spell));
  EXPECT_EQ(loop.yields, 1);
}

TEST_F(IdlerTest, StopsYieldingWhileItHasARival) {
  Idler idler = idler_with_cpus(1);
  EXPECT_GE(time_awake(idler), 20ms);

  loop.yield_time = 1ms;
  time_awake(idler);
  EXPECT_EQ(loop.yields, 2);
  loop.yield_time = 1us;
  EXPECT_LT(time_awake(idler), 100us);
  EXPECT_EQ(loop.yields, 0);

  loop.time += 2s;
  EXPECT_GE(time_awake(idler), 20ms);
}

}  // namespace
}  // namespace railmpi::engine
