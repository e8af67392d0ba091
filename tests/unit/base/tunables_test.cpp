#include "config/tunables.hpp"

#include <gmock/gmock.h>

#include <set>

#include "base/text.hpp"

namespace railmpi {
namespace {

Tunables tuned(std::string_view assignments) {
  Tunables tunables;
  tunables.apply(assignments);
  return tunables;
}

std::string refusal_of(std::string_view assignments) {
  try {
    tuned(assignments);
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

// Its choices, or the two ends of its range.
std::vector<std::string_view> extremes_of(const Tunable& tunable) {
  const std::size_t dots = tunable.range.find("..");
  if (dots == std::string_view::npos) return split(tunable.range, '|');
  return {tunable.range.substr(0, dots), tunable.range.substr(dots + 2)};
}

TEST(Tunables, EachKindOfValueIsReadAndTheLastWins) {
  const Tunables tunables =
      tuned("replay-window=9, Shm_Eager_Limit=1k,spin-time=3us,,shm-copy=single,replay-window=16");
  EXPECT_EQ(tunables.replay_window, 16);
  EXPECT_EQ(tunables.shm_eager_limit, kKiB);
  EXPECT_EQ(tunables.spin_time, std::chrono::microseconds(3));
  EXPECT_EQ(tunables.shm_copy, 1);
}

TEST(Tunables, AWrongNameGivesTheNearest) {
  EXPECT_EQ(refusal_of("shm-eagre-limit=1K"),
            "there is no tunable 'shm-eagre-limit'; did you mean shm-eager-limit?");
  EXPECT_EQ(refusal_of("colour=red"),
            "there is no tunable 'colour'; `railmpi info --tunables` lists them");
  EXPECT_EQ(refusal_of("spin-time"), "expected spin-time=VALUE");
}

TEST(Tunables, AWrongValueGivesTheRange) {
  for (const char* bad : {"7", "513", "-8", "8K", "many", "", "99999999999"}) {
    EXPECT_EQ(refusal_of(fmt::format("replay-window={}", bad)),
              "for replay-window, the range is 8 to 512");
  }
  EXPECT_EQ(refusal_of("shm-eager-limit=64K"), "for shm-eager-limit, the range is 64 to 63K");
  EXPECT_EQ(refusal_of("bundle-hold=2s"), "for bundle-hold, the range is 1us to 1s");
  EXPECT_EQ(refusal_of("allgather-algorithm=rung"),
            "for allgather-algorithm, the choices are auto, bruck, ring; did you mean ring?");
}

TEST(Tunables, EachRowHasItsOwnFieldAndAdmitsItsDefault) {
  Tunables tunables;
  std::set<Tunable::Field> fields;
  for (const Tunable& tunable : all_tunables()) {
    EXPECT_TRUE(fields.insert(tunable.field(tunables)).second) << tunable.name;
    tunables.apply(fmt::format("{}={}", tunable.name, tunable.value_in(kDefaultTunables)));
    EXPECT_TRUE(tunables == kDefaultTunables) << tunable.name;
  }
}

TEST(Tunables, TheDigestCoversJustThoseThatRanksMustShare) {
  for (const Tunable& tunable : all_tunables()) {
    for (const std::string_view value : extremes_of(tunable)) {
      const Tunables tunables = tuned(fmt::format("{}={}", tunable.name, value));
      EXPECT_EQ(tunable.value_in(tunables), value);
      const bool differs = tunable.scope == Tunable::Scope::kJob && tunables != kDefaultTunables;
      EXPECT_EQ(tunables.digest() != kDefaultTunables.digest(), differs) << tunable.name;
    }
  }
}

}  // namespace
}  // namespace railmpi
