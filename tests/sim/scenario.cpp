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

void Scenario::for_seeds(int count, int hosts, int rails,
                         const std::function<void(World&)>& scenario) {
  const std::optional<std::uint64_t> only = number_in("RAILMPI_TEST_SEED");
  const std::uint64_t last = only.value_or(number_in("RAILMPI_TEST_SEEDS").value_or(count));
  for (std::uint64_t seed = only.value_or(1); seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("replay with RAILMPI_TEST_SEED={}", seed));
    World world(seed, GetParam(), hosts, rails);
    scenario(world);
  }
}

std::string technology_name(const testing::TestParamInfo<Technology>& info) {
  if (info.param == Technology::kInfiniband) return "InfiniBand";
  return info.param == Technology::kRoceV1 ? "RoceV1" : "RoceV2";
}

}  // namespace railmpi::sim
