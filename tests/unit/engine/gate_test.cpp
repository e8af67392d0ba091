#include "engine/progress/gate.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

namespace railmpi::engine {
namespace {

// The parameter says whether membarrier may be used.
class GateTest : public testing::TestWithParam<bool> {};

TEST_P(GateTest, KeepsTheServiceThreadOutUntilTheOutermostEntryEnds) {
  Gate gate(GetParam());
  {
    const Gate::Entry outer(gate);
    { const Gate::Entry inner(gate); }
    EXPECT_FALSE(gate.try_take_over([] { FAIL(); }));
  }
  bool ran = false;
  EXPECT_TRUE(gate.try_take_over([&] { ran = true; }));
  EXPECT_TRUE(ran);
}

TEST_P(GateTest, NeverHasTwoOwners) {
  Gate gate(GetParam());
  // Two owners at once would lose an update.
  volatile std::uint64_t turns = 0;
  const auto take_turn = [&] {
    const std::uint64_t before = turns;
    for (int i = 0; i < 20; ++i) turns = before;
    turns = before + 1;
  };

  constexpr std::uint64_t kTakeovers = 5000;
  std::atomic<std::uint64_t> done = 0;
  std::thread service([&] {
    while (done < kTakeovers) {
      if (gate.try_take_over(take_turn)) {
        ++done;
      } else {
        std::this_thread::yield();
      }
    }
  });
  std::uint64_t entries = 0;
  for (; done < kTakeovers; ++entries) {
    if (entries % 64 == 0) std::this_thread::yield();
    // Where a membarrier is slow, the service thread would seldom find the gate vacant.
    while (done < std::min(entries / 1024, kTakeovers)) std::this_thread::yield();
    const Gate::Entry entry(gate);
    take_turn();
  }
  service.join();
  EXPECT_EQ(std::uint64_t{turns}, entries + kTakeovers);
}

INSTANTIATE_TEST_SUITE_P(Membarrier, GateTest, testing::Bool());

}  // namespace
}  // namespace railmpi::engine
