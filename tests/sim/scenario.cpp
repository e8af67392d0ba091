#include "sim/scenario.hpp"

#include <cstdlib>

namespace railmpi::sim {
namespace {

std::optional<std::uint64_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  return std::stoull(text);
}

}  // namespace

bool for_each_seed(int count, const std::function<void(std::uint64_t)>& run) {
  const std::optional<std::uint64_t> only = number_in("RAILMPI_TEST_SEED");
  const std::optional<std::uint64_t> many = number_in("RAILMPI_TEST_SEEDS");
  const std::uint64_t first = only.value_or(number_in("RAILMPI_TEST_FIRST_SEED").value_or(1));
  const std::uint64_t end = first + (only ? 1 : many.value_or(count));
  for (std::uint64_t seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("replay with RAILMPI_TEST_SEED={}", seed));
    run(seed);
  }
  return !only && !many;
}

void Scenario::for_seeds(int count, int hosts, int rails,
                         const std::function<void(World&)>& scenario) {
  for_each_seed(count, [&](std::uint64_t seed) {
    World world(seed, GetParam(), hosts, rails);
    scenario(world);
  });
}

std::string technology_name(const testing::TestParamInfo<Technology>& info) {
  if (info.param == Technology::kInfiniband) return "InfiniBand";
  return info.param == Technology::kRoceV1 ? "RoceV1" : "RoceV2";
}

}  // namespace railmpi::sim
