#pragma once

#include <cstddef>
#include <cstdint>

#include "config/settings.hpp"

namespace railmpi::collective {

struct Team;

enum class Algorithm : std::uint8_t {
  kLinear,
  kBinomial,
  kScatterAllgather,
  kRing,
  kBruck,
  kPairwise,
  kRecursiveDoubling,
  kRabenseifner,
  kSliceOfAllreduce,
};

// `size` is the message in bytes, or the mean block where each rank has one. It is the same at
// every rank of a correct program, and so is the choice.
Algorithm choose(const Tunables&, Collective, std::size_t size, int ranks);

// Whether a reduction of `size` bytes should go within hosts first, and then among their leaders.
bool reduces_by_hosts(const Team&, std::size_t size, bool commutative);

// Whether a short allreduce talks to several ranks in each step, rather than to one.
bool exchanges_with_many(const Team&, std::size_t size);

// A release is the end of a barrier or an allreduce.
enum class MulticastUse : std::uint8_t { kBroadcast, kRelease };

bool multicasts(const Tunables&, MulticastMode, MulticastUse, std::size_t size, int hosts);

}  // namespace railmpi::collective
