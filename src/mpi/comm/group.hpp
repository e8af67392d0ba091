#pragma once

#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "base/objects/spares.hpp"
#include "datatype/numbers.hpp"
#include "engine/peers/identity.hpp"
#include "engine/peers/job_holds.hpp"
#include "engine/peers/peer_list.hpp"
#include "mpi/core/object.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::mpi {

using datatype::Numbers;

enum class Comparison : std::uint8_t { kIdent, kCongruent, kSimilar, kUnequal };

// An ordered set of processes. It never changes, so communicators share one.
class Group final : public Object, public MadeInSpares<Group> {
 public:
  static constexpr Species kSpecies{HandleKind::kGroup, ErrorClass::kGroup, "group"};

  explicit Group(engine::PeerList peers);

  const engine::PeerList& peers() const { return peers_; }
  int size() const { return peers_.size(); }
  const engine::JobHolds& other_jobs() const { return other_jobs_; }
  // kUndefined for a process that is not a member.
  int rank_of(engine::PeerId peer) const {
    if (!peers_.consecutive()) return search_for(peer);
    const engine::PeerId rank = peer - peers_[0];
    return rank < static_cast<engine::PeerId>(size()) ? static_cast<int>(rank) : kUndefined;
  }
  // Throws unless it is the rank of a member.
  int checked(datatype::Count rank) const {
    if (rank < 0 || rank >= size()) refuse(rank);
    return static_cast<int>(rank);
  }

  // The session that it came from, if any.
  Handle session = 0;

 private:
  int search_for(engine::PeerId) const;
  [[noreturn, gnu::cold]] void refuse(datatype::Count rank) const;

  engine::PeerList peers_;
  engine::JobHolds other_jobs_;
  mutable std::optional<std::pair<engine::PeerId, int>> first_answer_;
  // The ranks in the order of their peers: made when first needed, and empty if that is their own.
  mutable std::vector<int> sorted_;
  mutable bool indexed_ = false;
};

// The first rank, the last and the stride.
using RankRange = int[3];

// MPI_GROUP_EMPTY if there are no peers.
Ref<Group> group_of(std::vector<engine::PeerId> peers);
// The ranks are distinct, and in the origin.
Ref<Group> group_of_ranks(const Group& origin, std::vector<std::uint32_t> ranks);

// How processes and groups travel between processes, which may be of different jobs.
engine::Identity identity_of(engine::PeerId);
engine::PeerId peer_known_as(const engine::Identity&);
std::vector<engine::Identity> identities_of(const Group&);
Ref<Group> group_known_as(std::span<const engine::Identity>);

inline int group_size(const Group& group) { return group.size(); }
int group_rank(const Group&);
// Each rank is translated as it is read.
auto group_translate_ranks(const Group& from, auto ranks, const Group& to) {
  return std::views::transform(ranks, [&from, &to](int rank) {
    return rank == kProcNull ? kProcNull : to.rank_of(from.peers()[from.checked(rank)]);
  });
}
Comparison group_compare(const Group&, const Group&);
Ref<Group> group_union(const Group&, const Group&);
Ref<Group> group_intersection(const Group&, const Group&);
Ref<Group> group_difference(const Group&, const Group&);
Ref<Group> group_incl(const Group&, Numbers ranks);
Ref<Group> group_excl(const Group&, Numbers ranks);
Ref<Group> group_range_incl(const Group&, std::span<const RankRange>);
Ref<Group> group_range_excl(const Group&, std::span<const RankRange>);
inline void group_free(Group& group) { group.take_back(); }

}  // namespace railmpi::mpi
