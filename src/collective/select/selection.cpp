#include "collective/select/selection.hpp"

#include <array>

#include "base/bytes.hpp"
#include "collective/hierarchy.hpp"
#include "collective/team.hpp"

namespace railmpi::collective {
namespace {

using enum Algorithm;

// From `ranks` on, sizes under `threshold` use `small`, and the others `large`. Smaller teams use
// `few`.
struct Rule {
  Collective collective;
  int ranks;
  std::size_t threshold;
  Algorithm few;
  Algorithm small;
  Algorithm large;
};

// clang-format off
constexpr std::array<Rule, 8> kRules{{
  // collective             ranks  threshold   few                 small               large
  {Collective::kBroadcast,     7,  512 * kKiB, kBinomial,          kBinomial,          kScatterAllgather},
  {Collective::kGather,        7,  1 * kKiB,   kLinear,            kBinomial,          kLinear},
  {Collective::kScatter,       7,  1 * kKiB,   kLinear,            kBinomial,          kLinear},
  {Collective::kAllgather,     4,  4 * kKiB,   kRing,              kBruck,             kRing},
  {Collective::kAlltoall,      7,  256,        kPairwise,          kBruck,             kPairwise},
  {Collective::kReduce,        3,  64 * kKiB,  kBinomial,          kBinomial,          kRabenseifner},
  {Collective::kAllreduce,     2,  16 * kKiB,  kRecursiveDoubling, kRecursiveDoubling, kRabenseifner},
  {Collective::kReduceScatter, 4,  512,        kPairwise,          kSliceOfAllreduce,  kPairwise},
}};
// clang-format on

constexpr bool rules_are_in_order() {
  for (std::size_t index = 0; index < kRules.size(); ++index) {
    if (static_cast<std::size_t>(kRules[index].collective) != index) return false;
  }
  return true;
}
static_assert(rules_are_in_order());

}  // namespace

Algorithm choose(Collective collective, std::size_t size, int ranks) {
  const Rule& rule = kRules[static_cast<std::size_t>(collective)];
  if (ranks < rule.ranks) return rule.few;
  return size < rule.threshold ? rule.small : rule.large;
}

// Recursive halving starts with the nearest ranks. Where those share a host, it too sends little
// between hosts, and it spreads a long reduction's arithmetic over every rank.
bool reduces_by_hosts(const Hierarchy& hierarchy, std::size_t size, bool commutative) {
  constexpr std::size_t kLong = 64 * kKiB;
  return hierarchy.in_order() ? size < kLong : commutative;
}

bool exchanges_with_many(const Team& team, std::size_t size) {
  return team.in_shared_memory && size <= 256;
}

// Multicast takes two hops, with the acknowledgement, where a tree takes log2(hosts). Before a
// release come log8(hosts) more. Its bytes are copied at both ends and use one rail, so long
// messages are better off scattered.
bool multicasts(MulticastMode mode, MulticastUse use, std::size_t size, int hosts) {
  const bool forced = mode == MulticastMode::kOn;
  if (!forced && mode != MulticastMode::kAuto) return false;
  if (use == MulticastUse::kRelease) return size <= kKiB && (forced || hosts >= 32);
  return forced || (size <= 64 * kKiB && hosts >= 8);
}

}  // namespace railmpi::collective
