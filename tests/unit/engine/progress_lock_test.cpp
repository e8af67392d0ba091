#include "engine/progress/progress_lock.hpp"

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <thread>

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// Two holders at once would lose an update.
class Headcount {
 public:
  void add() {
    const std::uint64_t before = count_;
    for (int i = 0; i < 50; ++i) count_ = before;
    count_ = before + 1;
  }
  void add_under(ProgressLock& lock) {
    const std::scoped_lock held(lock);
    add();
  }
  std::uint64_t count() const { return count_; }

 private:
  volatile std::uint64_t count_ = 0;
};

// The parameter says whether the lock may be biased. If so, it starts biased to the test's thread.
class ProgressLockTest : public testing::TestWithParam<bool> {
 protected:
  ProgressLockTest() {
    for (int i = 0; i < 1000; ++i) const std::scoped_lock held(lock_);
  }

  bool service_thread_gets_in(Duration patience = {}) {
    bool ran = false;
    std::thread([&] {
      const bool said_so = lock_.try_run(patience, [&] { ran = true; });
      EXPECT_EQ(said_so, ran);
    }).join();
    return ran;
  }

  ProgressLock lock_{GetParam()};
};

TEST(ProgressLock, AnAbortTakesItIfItCanAndGoesOnIfNot) {
  ProgressLock lock(false);
  const auto is_free = [&] { return lock.try_run({}, [] {}); };
  std::thread([&] { lock.lock_before_ending(); }).join();
  EXPECT_FALSE(is_free());
  // Its holder will never give it up.
  lock.lock_before_ending();
  EXPECT_FALSE(is_free());
}

TEST_P(ProgressLockTest, KeepsTheServiceThreadOutUntilTheOutermostHoldEnds) {
  {
    const std::scoped_lock outer(lock_);
    { const std::scoped_lock inner(lock_); }
    EXPECT_FALSE(service_thread_gets_in());
    EXPECT_FALSE(service_thread_gets_in(1ms));
  }
  EXPECT_TRUE(service_thread_gets_in());
}

TEST_P(ProgressLockTest, AReleaseGivesUpEveryHoldAndPutsAllBack) {
  {
    const std::scoped_lock outer(lock_);
    {
      const std::scoped_lock inner(lock_);
      lock_.call = "interrupted";
      {
        const ProgressLock::Release released(lock_);
        const ProgressLock::Release without_effect(lock_);
        EXPECT_TRUE(service_thread_gets_in());
        std::thread([&] {
          const std::scoped_lock held(lock_);
          lock_.call = "other";
        }).join();
      }
      EXPECT_STREQ(lock_.call, "interrupted");
    }
    EXPECT_FALSE(service_thread_gets_in());
  }
  EXPECT_TRUE(service_thread_gets_in());
}

TEST_P(ProgressLockTest, ExcludesTheServiceThread) {
  constexpr std::uint64_t kRuns = 2000;
  Headcount tally;
  std::atomic<std::uint64_t> runs = 0;
  std::thread service([&] {
    for (int tries = 0; runs < kRuns; ++tries) {
      if (lock_.try_run(tries % 8 == 0 ? 100us : 0us, [&] { tally.add(); })) ++runs;
      std::this_thread::yield();
    }
  });
  std::uint64_t calls = 0;
  for (; runs < kRuns; ++calls) {
    if (calls % 64 == 0) std::this_thread::yield();
    tally.add_under(lock_);
  }
  service.join();
  EXPECT_EQ(tally.count(), calls + kRuns);
}

TEST_P(ProgressLockTest, AThreadThatPollsLetsAnotherIn) {
  const std::scoped_lock held(lock_);
  bool visited = false;
  std::thread visitor([&] {
    const std::scoped_lock also_held(lock_);
    visited = true;
  });
  while (!visited) lock_.let_others_in();
  visitor.join();
  EXPECT_FALSE(service_thread_gets_in());
}

TEST_P(ProgressLockTest, APatientServiceThreadGetsInLikeAnyOther) {
  const std::scoped_lock held(lock_);
  bool served = false;
  std::thread service([&] { EXPECT_TRUE(lock_.try_run(1h, [&] { served = true; })); });
  while (!served) lock_.let_others_in();
  service.join();
}

TEST_P(ProgressLockTest, SleepersLetOthersInAndWakeAtAnUnlock) {
  const SystemLoop loop;
  const Fd alarm(eventfd(0, EFD_NONBLOCK));
  int asleep = 0;
  bool may_wake = false;
  const auto sleep = [&] {
    const std::scoped_lock held(lock_);
    ++asleep;
    while (!may_wake) EXPECT_FALSE(lock_.sleep(loop, alarm, kForever));
  };
  std::thread first(sleep);
  std::thread second(sleep);
  for (bool both = false; !both; std::this_thread::yield()) {
    const std::scoped_lock held(lock_);
    both = asleep == 2;
  }
  // Enough for a bias, whose unlocking would wake nobody.
  for (int i = 0; i < 2000; ++i) const std::scoped_lock held(lock_);
  {
    const std::scoped_lock held(lock_);
    may_wake = true;
  }
  first.join();
  second.join();
  EXPECT_TRUE(service_thread_gets_in());
}

INSTANTIATE_TEST_SUITE_P(Bias, ProgressLockTest, testing::Bool());

// The second thread comes at a different moment each time: before, as and after the first gets the
// bias. It stays for long enough to get the bias itself.
TEST(ProgressLock, NeverHasTwoHolders) {
  constexpr std::uint64_t kVisits = 1500;
  for (std::uint64_t head_start = 64; head_start < 464; head_start += 8) {
    ProgressLock lock;
    Headcount tally;
    std::atomic<std::uint64_t> own = 0;
    std::atomic<std::uint64_t> visits = 0;
    std::thread visitor([&] {
      while (own < head_start) std::this_thread::yield();
      for (; visits < kVisits; ++visits) tally.add_under(lock);
    });
    for (; visits < kVisits; ++own) {
      while (visits > 50 && visits < 1000) std::this_thread::yield();
      tally.add_under(lock);
    }
    visitor.join();
    ASSERT_EQ(tally.count(), own + kVisits);
  }
}

}  // namespace
}  // namespace railmpi::engine
