#pragma once

#include <array>
#include <vector>

namespace railmpi::cli::doctor {

using HostPair = std::array<int, 2>;

// With this many partners each, up to ten hosts all meet.
inline constexpr int kSampledRounds = 9;

// Rounds of a round-robin tournament, in each of which a host has at most one partner. A sample
// joins all hosts into one graph, and mixes near and far ones.
std::vector<std::vector<HostPair>> rounds_of_pairs(int hosts, bool all_pairs);

}  // namespace railmpi::cli::doctor
