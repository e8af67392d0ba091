#include "engine/progress/idler.hpp"

#include <gtest/gtest.h>

#include "scripted_loop.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

class IdlerTest : public testing::Test {
 protected:
  Idler idler_with_cpus(int cpus, std::optional<double> quota = {}) {
    bootstrap::Job job;
    job.local_ranks = {0};
    job.local_cpus = cpus;
    return {loop, job, kDefaultTunables, quota};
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

TEST_F(IdlerTest, TakesSomeTurnsInACrowdHoweverLongTheyAre) {
  Idler idler = idler_with_cpus(0);
  EXPECT_LT(abs(time_awake(idler) - kDefaultTunables.crowded_yield_time), 20us);
  loop.yield_time = 1ms;
  time_awake(idler);
  EXPECT_EQ(loop.yields, 15);
}

TEST_F(IdlerTest, SleepsTheSoonerTheTighterItsQuota) {
  for (const auto& [quota, awake] : {std::pair(0.95, 1000us), {0.5, 100us}, {0.01, 50us}}) {
    Idler idler = idler_with_cpus(1, quota);
    EXPECT_FALSE(idler.crowded());
    EXPECT_LT(abs(time_awake(idler) - awake), 5us) << quota;
  }
  Idler idler = idler_with_cpus(1, 1);
  EXPECT_GE(time_awake(idler), 20ms);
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
