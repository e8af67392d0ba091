#include "base/table.hpp"

#include <gtest/gtest.h>

namespace railmpi {
namespace {

TEST(Table, SetsNumbersToTheRight) {
  const std::vector<TableRow> rows{{"host", "bytes"}, {"a", "7"}};
  EXPECT_EQ(tabulate(rows, 1), "  host  bytes\n  a         7\n");
}

TEST(Table, CountsCharactersAndLeavesNoTrailingSpace) {
  const std::vector<TableRow> rows{{"5 µs", "slow"}, {"10 ms", ""}, {"-"}};
  EXPECT_EQ(tabulate(rows), "  5 µs   slow\n  10 ms\n  -\n");
}

}  // namespace
}  // namespace railmpi
