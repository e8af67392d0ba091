#pragma once

#include <cstddef>
#include <cstdint>

namespace railmpi::collective {

// The collectives that have more than one algorithm.
enum class Collective : std::uint8_t {
  kBroadcast,
  kGather,
  kScatter,
  kAllgather,
  kAlltoall,
  kReduce,
  kAllreduce,
  kReduceScatter,
};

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
Algorithm choose(Collective, std::size_t size, int ranks);

}  // namespace railmpi::collective
