#include "base/assert.hpp"

#include <gtest/gtest.h>

// The macros read the level where they are used, so each test can have its own.
#pragma push_macro("RAILMPI_ASSERTIONS")

#undef RAILMPI_ASSERTIONS
#define RAILMPI_ASSERTIONS 0
TEST(Assertions, AreNotEvaluatedInARelease) {
  int evaluated = 0;
  RAILMPI_ASSERT(++evaluated < 0);
  RAILMPI_AUDIT(++evaluated < 0);
  EXPECT_EQ(evaluated, 0);
}

#undef RAILMPI_ASSERTIONS
#define RAILMPI_ASSERTIONS 1
TEST(Assertions, LevelOneNamesTheBrokenConditionAndLeavesOutAudits) {
  int evaluated = 0;
  RAILMPI_ASSERT(++evaluated == 1);
  RAILMPI_AUDIT(++evaluated < 0);
  EXPECT_EQ(evaluated, 1);
  EXPECT_DEATH(RAILMPI_ASSERT(evaluated == 2),
               "railmpi: .*assert_test.cpp:[0-9]+: assertion failed: evaluated == 2");
}

#undef RAILMPI_ASSERTIONS
#define RAILMPI_ASSERTIONS 2
TEST(Assertions, LevelTwoAddsAudits) {
  EXPECT_DEATH(RAILMPI_AUDIT(1 + 1 == 3), "assertion failed: 1 \\+ 1 == 3");
}

#pragma pop_macro("RAILMPI_ASSERTIONS")
