#include "inspect/deadlock.hpp"

#include <gtest/gtest.h>

namespace railmpi::inspect {
namespace {

// Ranks 0 and 1, each waiting for the other.
RankStatuses two_in_a_cycle() {
  RankStatuses ranks;
  for (const std::uint32_t rank : {0U, 1U}) {
    RankStatus& status = ranks[static_cast<int>(rank)];
    status.state = RankStatus::State::kWaiting;
    status.blocked = {{"MPI_Recv", 1, {}, {}}};
    status.reliance = RankStatus::Reliance::kListedRanks;
    status.relies_on = {{0, 1 - rank}};
  }
  return ranks;
}

TEST(Deadlock, AMessageOnItsWayInEitherLookRulesItOut) {
  const RankStatuses cycle = two_in_a_cycle();
  ASSERT_EQ(find_deadlocks(cycle, cycle).size(), 1);
  RankStatuses in_transit = cycle;
  in_transit[1].undelivered = {{0, 0}};
  EXPECT_TRUE(find_deadlocks(in_transit, cycle).empty());
  EXPECT_TRUE(find_deadlocks(cycle, in_transit).empty());
}

TEST(Deadlock, ARankThatHasMovedOnToAnotherWaitRulesItOut) {
  RankStatuses later = two_in_a_cycle();
  ++later[0].blocked[0].serial;
  EXPECT_TRUE(find_deadlocks(two_in_a_cycle(), later).empty());
}

TEST(Deadlock, RanksThatWaitForAnyoneAreStuckOnlyIfAllAre) {
  RankStatuses ranks = two_in_a_cycle();
  ranks[0].reliance = RankStatus::Reliance::kAnyRank;
  ranks[0].relies_on.clear();
  ASSERT_EQ(find_deadlocks(ranks, ranks).size(), 1);
  EXPECT_EQ(find_deadlocks(ranks, ranks)[0].ranks, (std::vector{0, 1}));
  ranks[2].state = RankStatus::State::kOutside;
  EXPECT_TRUE(find_deadlocks(ranks, ranks).empty());
}

}  // namespace
}  // namespace railmpi::inspect
