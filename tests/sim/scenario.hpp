// What the scenarios share: technologies and seeds.
#pragma once

#include <gmock/gmock.h>

#include "sim/world/pattern.hpp"
#include "sim/world/world.hpp"

namespace railmpi::sim {

// Calls `run` with each of the seeds 1 to `count`, and stops at the first that fails.
// RAILMPI_TEST_SEED=N replays one; RAILMPI_TEST_SEEDS=N runs that many, from
// RAILMPI_TEST_FIRST_SEED. Says whether it ran those that the test asked for.
bool for_each_seed(int count, const std::function<void(std::uint64_t)>& run);

// Runs on each technology. Instantiate it with RAILMPI_SIMULATE(Suite).
class Scenario : public testing::TestWithParam<Technology> {
 protected:
  // Calls `scenario` with a fresh world for each seed.
  void for_seeds(int count, int hosts, int rails, const std::function<void(World&)>& scenario);
};

std::string technology_name(const testing::TestParamInfo<Technology>& info);

#define RAILMPI_SIMULATE(Suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                               \
      On, Suite,                                                                          \
      testing::Values(Technology::kInfiniband, Technology::kRoceV1, Technology::kRoceV2), \
      technology_name)

inline constexpr Weather kStorm{.lost = 25, .repeated = 25, .delayed = 25, .failed = 3};

// For use in a simulated process, where it ends the whole run.
#define RAILMPI_REQUIRE(condition) \
  ((condition) ? void() : fail("{}:{}: {} is false", __FILE__, __LINE__, #condition))

}  // namespace railmpi::sim
