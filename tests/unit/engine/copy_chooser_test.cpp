#include "engine/copy_chooser.hpp"

#include <gtest/gtest.h>

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

class CopyChooserTest : public testing::Test {
 protected:
  // How many of 1000 messages are pipelined, when the two ways take this long.
  int pipelined_when(std::size_t size, Duration single, Duration pipelined) {
    int count = 0;
    for (int i = 0; i < 1000; ++i) {
      const CopyWay way = chooser_.choose({size});
      const Instant start = now_;
      now_ += std::array{single, pipelined, past_cache_}.at(static_cast<std::size_t>(way));
      if (i % 50 == 25) now_ += 10ms;  // the rank is descheduled
      chooser_.record(way, {size}, start, now_);
      count += way == CopyWay::kPipelined ? 1 : 0;
    }
    return count;
  }

  Duration past_cache_ = 400us;

 private:
  CopyChooser chooser_;
  Instant now_;
};

TEST_F(CopyChooserTest, FollowsTheCoresAsTheyMove) {
  EXPECT_GT(pipelined_when(kMiB, 55us, 40us), 960);
  EXPECT_LT(pipelined_when(kMiB, 55us, 170us), 30);
  EXPECT_GT(pipelined_when(kMiB, 55us, 40us), 700);
}

TEST_F(CopyChooserTest, GoesPastTheCachesWhereThatIsFastest) {
  past_cache_ = 30us;
  EXPECT_LT(pipelined_when(kMiB, 55us, 40us), 30);
}

TEST_F(CopyChooserTest, JudgesEachSizeByItself) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_GT(pipelined_when(16 * kKiB + 1, 5us, 3us), 960);
    EXPECT_LT(pipelined_when(CopyChooser::kLargest, 200us, 300us), 30);
  }
}

}  // namespace
}  // namespace railmpi::engine
