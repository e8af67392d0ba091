#include "collective/agreement.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <memory>
#include <random>

namespace railmpi::collective {
namespace {

// Just short of where 32 bits end.
constexpr Claim kStart = UINT32_MAX - 100;

// Processes that each check that they never get a number twice.
class Processes {
 public:
  struct Member {
    int process;
    std::unique_ptr<Agreement> side;
  };
  using Meeting = std::vector<Member>;

  explicit Processes(int count) : claims_(count, Claims(kStart)), used_(count) {}

  Meeting open(const std::vector<int>& processes) {
    Meeting meeting;
    for (const int each : processes) {
      meeting.push_back({each, std::make_unique<Agreement>(claims_[each], each)});
    }
    return meeting;
  }

  // Says whether it was the last.
  bool hold_round(const Meeting& meeting) {
    Ballot all;
    for (const Member& member : meeting) all.merge(member.side->ballot());
    std::size_t settled = 0;
    for (const Member& member : meeting) settled += member.side->tally(all) ? 1 : 0;
    if (settled == 0) return false;
    EXPECT_EQ(settled, meeting.size());
    for (const auto& [process, side] : meeting) {
      EXPECT_EQ(side->claim(), all.highest_claim);
      EXPECT_TRUE(used_[process].insert(side->claim()).second);
    }
    highest_ = std::max(highest_, all.highest_claim);
    return true;
  }

  Claim spent() const { return highest_ - kStart; }

 private:
  std::deque<Claims> claims_;
  std::vector<std::set<Claim>> used_;
  Claim highest_ = kStart;
};

TEST(Agreement, RivalsNeverShareANumberAndWasteFew) {
  constexpr std::size_t kMeetings = 3000;
  const std::vector<std::vector<int>> circles{{0}, {0, 1}, {1, 2}, {2, 3}, {0, 1, 2, 3}};
  for (const std::size_t at_once : {1, 10, 1000}) {
    SCOPED_TRACE(at_once);
    std::mt19937 random(at_once);
    Processes processes(4);
    std::vector<Processes::Meeting> open;
    std::size_t rounds = 0;
    for (std::size_t opened = 0; opened < kMeetings || !open.empty(); ++rounds) {
      ASSERT_LT(rounds, 5 * kMeetings);
      for (; opened < kMeetings && open.size() < at_once; ++opened) {
        open.push_back(processes.open(circles[random() % circles.size()]));
      }
      std::swap(open[random() % open.size()], open.back());
      if (processes.hold_round(open.back())) open.pop_back();
    }
    EXPECT_GT(processes.spent() + kStart, UINT32_MAX);
    EXPECT_LT(processes.spent(), std::min<std::size_t>(2 * at_once, 200) * kMeetings);
  }
}

}  // namespace
}  // namespace railmpi::collective
