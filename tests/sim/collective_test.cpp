// Collectives on a hundred ranks, where every connection is made in the middle of one.
#include "sim/member.hpp"

namespace railmpi::sim {
namespace {

class Collectives : public Scenario {};
RAILMPI_SIMULATE(Collectives);

TEST_P(Collectives, OnAHundredRanks) {
  for_seeds(1, 25, 1, [](World& world) {
    world.weather = {.lost = 5, .repeated = 5, .delayed = 1};
    int arrived = 0;
    const auto program = [&](Rank& rank) {
      Member member(rank);
      rank.compute(world.random().between(0ms, 10ms));
      ++arrived;
      member.barrier();
      RAILMPI_REQUIRE(arrived == rank.size());
      for (const int count : {1, 20'000}) {
        member.broadcast(count, 37);
        member.allreduce(count);
      }
      member.allgather(10);
      member.alltoall();
    };
    EXPECT_EQ(Job(world, 4).run(program), "");
  });
}

}  // namespace
}  // namespace railmpi::sim
