#include "engine/progress/turn_lock.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace railmpi::engine {
namespace {

// The second thread comes at a different moment each time: before, as and after the first is
// favoured.
TEST(TurnLock, NeverHasTwoHolders) {
  constexpr std::uint64_t kVisits = 50;
  for (std::uint64_t head_start = 200; head_start < 1000; head_start += 8) {
    TurnLock lock;
    // Two holders at once would lose an update.
    volatile std::uint64_t turns = 0;
    const auto take_turn = [&] {
      lock.lock();
      const std::uint64_t before = turns;
      for (int i = 0; i < 50; ++i) turns = before;
      turns = before + 1;
      lock.unlock_fairly();
    };
    std::atomic<std::uint64_t> own = 0;
    std::atomic<bool> visited = false;
    std::thread visitor([&] {
      while (own < head_start) std::this_thread::yield();
      for (std::uint64_t i = 0; i < kVisits; ++i) take_turn();
      visited = true;
    });
    for (; !visited; ++own) take_turn();
    visitor.join();
    ASSERT_EQ(std::uint64_t{turns}, own + kVisits);
  }
}

TEST(TurnLock, AFavouriteSeesAWaiterAndHandsOver) {
  TurnLock lock;
  for (int i = 0; i < 1000; ++i) {
    lock.lock();
    lock.unlock();
  }
  lock.lock();
  bool visited = false;
  std::thread visitor([&] {
    lock.lock();
    visited = true;
    lock.unlock();
  });
  while (!lock.has_queue()) std::this_thread::yield();
  EXPECT_FALSE(visited);
  lock.hand_over();
  lock.lock();
  EXPECT_TRUE(visited);
  lock.unlock();
  visitor.join();
}

}  // namespace
}  // namespace railmpi::engine
