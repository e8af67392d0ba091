#include "base/debug_log.hpp"

#include <gmock/gmock.h>

namespace railmpi {
namespace {

TEST(DebugLog, WritesOneLineForAChosenSubjectAndEvaluatesNoOther) {
  int evaluated = 0;
  testing::internal::CaptureStderr();
  RAILMPI_LOG(kRails, "{}", ++evaluated);
  start_debug_log(1U << static_cast<int>(Subject::kRails), 3);
  RAILMPI_LOG(kPeers, "{}", ++evaluated);
  RAILMPI_LOG(kRails, "lost {}", "a\nrail");
  start_debug_log(0, 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("railmpi: \\[rank 3 [0-9.]+ rails\\] lost a[^\n]+rail\n"));
  EXPECT_EQ(evaluated, 0);
}

}  // namespace
}  // namespace railmpi
