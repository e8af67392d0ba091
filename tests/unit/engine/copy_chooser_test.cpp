#include "engine/protocol/copy_chooser.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

struct Costs {
  Duration single;
  Duration pipelined;
  Duration past_cache = 400us;

  Duration of(CopyWay way) const {
    return std::array{single, pipelined, past_cache}.at(static_cast<std::size_t>(way));
  }
};

class Receiver {
 public:
  static constexpr int kMessages = 4800;

  // The way of each message, when `window` of them begin together and end one by one.
  std::vector<CopyWay> receive(std::size_t size, Costs costs, int window = 1) {
    std::vector<CopyWay> ways;
    while (ways.size() < kMessages) {
      const std::size_t first = ways.size();
      for (int i = 0; i < window; ++i) ways.push_back(chooser_.begin({size}, now_));
      for (std::size_t i = first; i < ways.size(); ++i) {
        now_ += costs.of(ways[i]);
        if (i % 50 == 25) now_ += descheduled_for;
        chooser_.end(ways[i], {size}, now_);
      }
    }
    return ways;
  }

  double share_of(CopyWay way, std::size_t size, Costs costs, int window = 1) {
    return static_cast<double>(std::ranges::count(receive(size, costs, window), way)) / kMessages;
  }

  Duration descheduled_for = 10ms;

 private:
  CopyChooser chooser_;
  Instant now_;
};

TEST(CopyChooserTest, FollowsTheCoresAsTheyMove) {
  Receiver receiver;
  EXPECT_GT(receiver.share_of(CopyWay::kPipelined, kMiB, {55us, 40us}), 0.98);
  EXPECT_GT(receiver.share_of(CopyWay::kSingle, kMiB, {55us, 170us}), 0.98);
  // Only the next trials can show that a way out of use has become better.
  EXPECT_GT(receiver.share_of(CopyWay::kPipelined, kMiB, {55us, 40us}), 0.7);
}

TEST(CopyChooserTest, GoesPastTheCachesWhereThatIsFastest) {
  EXPECT_GT(Receiver().share_of(CopyWay::kPastCache, kMiB, {55us, 40us, 30us}), 0.98);
}

TEST(CopyChooserTest, JudgesEachSizeByItself) {
  Receiver receiver;
  for (int round = 0; round < 2; ++round) {
    EXPECT_GT(receiver.share_of(CopyWay::kPipelined, 16 * kKiB + 1, {5us, 3us}), 0.98);
    EXPECT_GT(receiver.share_of(CopyWay::kSingle, 64 * kMiB, {200us, 300us}), 0.98);
  }
}

TEST(CopyChooserTest, JudgesOverlappingMessagesByTheirRate) {
  for (const int window : {2, 16}) {
    Receiver receiver;
    receiver.descheduled_for = {};
    EXPECT_GT(receiver.share_of(CopyWay::kPipelined, kMiB, {55us, 40us}, window), 0.95) << window;
  }
}

TEST(CopyChooserTest, RanksThatDisagreeStillTryEachWayTogether) {
  const std::vector<CopyWay> one = Receiver().receive(kMiB, {40us, 55us});
  const std::vector<CopyWay> other = Receiver().receive(kMiB, {55us, 40us});
  ASSERT_GT(std::ranges::count(one, CopyWay::kPastCache), 3);
  for (std::size_t i = 0; i < one.size(); ++i) {
    EXPECT_EQ(one[i] == CopyWay::kPastCache, other[i] == CopyWay::kPastCache) << i;
  }
}

}  // namespace
}  // namespace railmpi::engine
