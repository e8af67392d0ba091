#include "engine/progress/habit.hpp"

#include <gtest/gtest.h>

#include "scripted_loop.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// A program whose operations take `work`, of which the service thread hides what it can.
struct Program {
  explicit Program(bool has_spare_cpu = true) : habit(loop, kDefaultTunables, has_spare_cpu) {}

  // Returns how many of the operations were handed over.
  int run(int operations, Duration computing, Duration work) {
    int handed_over = 0;
    for (int i = 0; i < operations; ++i) {
      const bool is_helped = habit.takes_interest() && habit.start_timing();
      handed_over += is_helped ? 1 : 0;
      loop.time += computing;
      habit.enter();
      loop.time += is_helped ? std::max(work - computing, 0ns) : work;
      EXPECT_FALSE(habit.leave(false));
    }
    return handed_over;
  }

  ScriptedLoop loop;
  Habit habit;
};

TEST(Habit, LeavesAProgramThatWaitsAtOnceAlone) { EXPECT_EQ(Program().run(1000, 0ns, 1ms), 1); }

TEST(Habit, FollowsAProgramThatChanges) {
  Program program;
  program.run(100, 0ns, 1ms);
  EXPECT_GE(program.run(1000, 3ms, 1ms), 950);
  EXPECT_LE(program.run(1000, 0ns, 1ms), 8);
}

TEST(Habit, HelpsAProgramThatOverlapsSomeOperations) {
  Program program;
  program.run(100, 0ns, 1ms);
  int helped = 0;
  for (int i = 0; i < 100; ++i) {
    program.run(1, 0ns, 10us);
    helped += program.run(1, 3ms, 1ms);
  }
  EXPECT_GE(helped, 45);
}

TEST(Habit, GivesUpWhereThereIsLittleToHide) { EXPECT_LE(Program().run(1000, 3ms, 10us), 16); }

TEST(Habit, AsksForLongerAbsencesWithoutASpareCpu) {
  EXPECT_GE(Program(true).run(1000, 300us, 300us), 900);
  EXPECT_EQ(Program(false).run(1000, 300us, 300us), 1);
  EXPECT_GE(Program(false).run(1000, 3ms, 300us), 900);
}

}  // namespace
}  // namespace railmpi::engine
