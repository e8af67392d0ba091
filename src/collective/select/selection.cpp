#include "collective/select/selection.hpp"

#include <array>

#include "base/debug_log.hpp"
#include "collective/hierarchy.hpp"
#include "collective/team.hpp"

namespace railmpi::collective {
namespace {

using enum Algorithm;

// The tunables have each collective's Crossover. From its count of ranks on, sizes under its size
// use `small`, and the others `large`. Smaller teams use `few`.
struct Rule {
  Collective collective;
  std::string_view name;
  Algorithm few;
  Algorithm small;
  Algorithm large;
};

// clang-format off
constexpr std::array<Rule, 8> kRules{{
  //                                             few                 small               large
  {Collective::kBroadcast,     "bcast",          kBinomial,          kBinomial,          kScatterAllgather},
  {Collective::kGather,        "gather",         kLinear,            kBinomial,          kLinear},
  {Collective::kScatter,       "scatter",        kLinear,            kBinomial,          kLinear},
  {Collective::kAllgather,     "allgather",      kRing,              kBruck,             kRing},
  {Collective::kAlltoall,      "alltoall",       kPairwise,          kBruck,             kPairwise},
  {Collective::kReduce,        "reduce",         kBinomial,          kBinomial,          kRabenseifner},
  {Collective::kAllreduce,     "allreduce",      kRecursiveDoubling, kRecursiveDoubling, kRabenseifner},
  {Collective::kReduceScatter, "reduce-scatter", kPairwise,          kSliceOfAllreduce,  kPairwise},
}};
// clang-format on

// By Algorithm.
constexpr auto kAlgorithmNames = std::to_array<std::string_view>(
    {"linear", "binomial", "scatter-allgather", "ring", "bruck", "pairwise", "recursive-doubling",
     "rabenseifner", "allreduce"});

Algorithm apply(const Rule& rule, const Crossover& crossover, std::size_t size, int ranks) {
  if (crossover.forced != Crossover::kAuto)
    return crossover.forced == Crossover::kSmall ? rule.small : rule.large;
  if (ranks < crossover.ranks) return rule.few;
  return size < crossover.size ? rule.small : rule.large;
}

constexpr bool rules_are_in_order() {
  for (std::size_t index = 0; index < kRules.size(); ++index) {
    if (static_cast<std::size_t>(kRules[index].collective) != index) return false;
  }
  return true;
}
static_assert(rules_are_in_order());

}  // namespace

Algorithm choose(const Tunables& tunables, Collective collective, std::size_t size, int ranks) {
  const auto index = static_cast<std::size_t>(collective);
  const Algorithm algorithm = apply(kRules[index], tunables.crossovers[index], size, ranks);
  RAILMPI_LOG(kCollective, "{} of {} bytes among {} ranks by {}", kRules[index].name, size, ranks,
              kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
  return algorithm;
}

// Recursive halving starts with the nearest ranks. Where those share a host, it too sends little
// between hosts, and it spreads a long reduction's arithmetic over every rank.
bool reduces_by_hosts(const Team& team, std::size_t size, bool commutative) {
  return team.hierarchy->in_order() ? size < team.tunables->reduce_by_hosts_below : commutative;
}

bool exchanges_with_many(const Team& team, std::size_t size) {
  return team.in_shared_memory && size <= team.tunables->allreduce_few_hops_limit;
}

// Multicast takes two hops, with the acknowledgement, where a tree takes log2(hosts). Before a
// release come log8(hosts) more. Its bytes are copied at both ends and use one rail, so long
// messages are better off scattered.
bool multicasts(const Tunables& tunables, MulticastMode mode, MulticastUse use, std::size_t size,
                int hosts) {
  const bool forced = mode == MulticastMode::kOn;
  if (!forced && mode != MulticastMode::kAuto) return false;
  if (use == MulticastUse::kRelease)
    return size <= kKiB && (forced || hosts >= tunables.multicast_release_hosts);
  return forced || (size <= tunables.multicast_limit && hosts >= tunables.multicast_hosts);
}

}  // namespace railmpi::collective
