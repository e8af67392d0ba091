#include <gmock/gmock.h>
#include <sys/eventfd.h>

#include <memory>
#include <vector>

#include "base/system/system_loop.hpp"

namespace railmpi {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

Fd readable_descriptor() { return Fd::checked(eventfd(1, 0), "create an eventfd"); }

TEST(EventLoop, RunsTimersByDeadlineAndSkipsStoppedOnes) {
  SystemLoop loop;
  std::vector<int> fired;
  Timer late(loop, [&] { fired.push_back(3); });
  Timer stopped(loop, [&] { fired.push_back(2); });
  Timer early(loop, [&] { fired.push_back(1); });
  early.start(1ms);
  late.start(5ms);
  stopped.start(0ms);
  stopped.stop();
  while (late.running()) ASSERT_TRUE(loop.dispatch(30s));
  EXPECT_THAT(fired, ElementsAre(1, 3));
}

TEST(EventLoop, LeavesDataWatchesOutOfTheControlStep) {
  SystemLoop loop;
  const Fd data = readable_descriptor();
  int calls = 0;
  const Watch watch(loop, data.get(), Readiness::kReadable, Urgency::kData, [&] { ++calls; });
  EXPECT_FALSE(loop.dispatch_control());
  EXPECT_EQ(calls, 0);
  EXPECT_TRUE(loop.dispatch(30s));
  EXPECT_EQ(calls, 1);
}

TEST(EventLoop, LetsACallbackDestroyEveryWatch) {
  SystemLoop loop;
  const Fd first = readable_descriptor();
  const Fd second = readable_descriptor();
  std::vector<std::unique_ptr<Watch>> watches;
  int calls = 0;
  for (const Fd* fd : {&first, &second}) {
    watches.push_back(
        std::make_unique<Watch>(loop, fd->get(), Readiness::kReadable, Urgency::kControl, [&] {
          watches.clear();
          ++calls;
        }));
  }
  EXPECT_TRUE(loop.dispatch_control());
  EXPECT_EQ(calls, 1);
  EXPECT_FALSE(loop.dispatch(0s));
}

}  // namespace
}  // namespace railmpi
