#include "mpi/comm/group.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/core/dialect.hpp"
#include "mpi/core/runtime.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::mpi {
namespace {

using engine::PeerId;

void check_rank(const Group& group, datatype::Count rank) {
  if (rank < 0 || rank >= group.size()) {
    fail(ErrorClass::kRank, "rank {} is not in a group of {}", rank, group.size());
  }
}

template <typename Keep>
std::vector<PeerId> members(const Group& group, Keep keep) {
  std::vector<PeerId> peers;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (keep(rank)) peers.push_back(group.peers()[rank]);
  }
  return peers;
}

std::vector<PeerId> members_by_presence(const Group& group, const Group& other, bool present) {
  return members(group, [&](int rank) {
    return (other.rank_of(group.peers()[rank]) != kUndefined) == present;
  });
}

Ref<Group> derived_group(const Group& origin, std::vector<PeerId> peers) {
  Ref<Group> group = group_of(std::move(peers));
  if (group->size() != 0) group->session = origin.session;
  return group;
}

// Distinct ranks of a group, in the order in which they were named.
class Selection {
 public:
  Selection(const Group& group, Numbers ranks) : group_(group) {
    ranks_.reserve(std::min<std::size_t>(ranks.size(), group.size()));
    for (std::size_t i = 0; i < ranks.size(); ++i) add(ranks[i]);
  }

  Selection(const Group& group, std::span<const RankRange> ranges) : group_(group) {
    for (const auto [first, last, stride] : ranges) {
      check_rank(group, first);
      if (stride == 0 || (stride > 0 ? last < first : last > first)) {
        fail(ErrorClass::kArg, "a stride of {} does not lead from {} to {}", stride, first, last);
      }
      for (datatype::Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        add(rank);
      }
    }
  }

  Ref<Group> chosen() && { return group_of_ranks(group_, std::move(ranks_)); }
  Ref<Group> rest() && {
    mark_chosen();
    return derived_group(group_, members(group_, [&](int rank) { return !chosen_[rank]; }));
  }

 private:
  void add(datatype::Count rank) {
    check_rank(group_, rank);
    if (!ranks_.empty() && rank <= ranks_.back()) mark_chosen();
    if (!chosen_.empty()) {
      if (chosen_[rank]) fail(ErrorClass::kRank, "rank {} is named twice", rank);
      chosen_[rank] = true;
    }
    ranks_.push_back(static_cast<std::uint32_t>(rank));
  }

  void mark_chosen() {
    if (!chosen_.empty()) return;
    chosen_.resize(group_.size());
    for (const std::uint32_t rank : ranks_) chosen_[rank] = true;
  }

  const Group& group_;
  std::vector<std::uint32_t> ranks_;
  // Empty for as long as the ranks rise, since none can come twice then.
  std::vector<bool> chosen_;
};

}  // namespace

Group::Group(engine::PeerList peers) : Object(kSpecies), peers_(std::move(peers)) {
  if (instance->runtime) other_jobs_ = engine().hold_jobs_of(peers_);
}

int Group::rank_of(PeerId peer) const {
  if (size() == 0) return kUndefined;
  // Most groups are only ever asked for this process, which is not worth an index.
  if (!first_answer_) {
    int rank = 0;
    while (rank < size() && peers_[rank] != peer) ++rank;
    first_answer_.emplace(peer, rank < size() ? rank : kUndefined);
  }
  if (first_answer_->first == peer) return first_answer_->second;
  if (!indexed_) {
    const auto earlier = [&](int left, int right) { return peers_[left] < peers_[right]; };
    int rank = 1;
    while (rank < size() && earlier(rank - 1, rank)) ++rank;
    if (rank < size()) {
      sorted_.resize(size());
      std::iota(sorted_.begin(), sorted_.end(), 0);
      std::sort(sorted_.begin(), sorted_.end(), earlier);
    }
    indexed_ = true;
  }
  for (int low = 0, high = size(); low < high;) {
    const int middle = std::midpoint(low, high);
    const int rank = sorted_.empty() ? middle : sorted_[middle];
    if (peers_[rank] == peer) return rank;
    if (peers_[rank] < peer) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return kUndefined;
}

Ref<Group> group_of(std::vector<PeerId> peers) {
  if (peers.empty()) return Ref(*find<Group>(dialect().group_empty));
  return make<Group>(engine::PeerList(std::move(peers)));
}

Ref<Group> group_of_ranks(const Group& origin, std::vector<std::uint32_t> ranks) {
  for (std::uint32_t& each : ranks) each = origin.peers()[static_cast<int>(each)];
  return derived_group(origin, std::move(ranks));
}

engine::Identity identity_of(PeerId peer) { return engine().identity_of(peer); }

PeerId peer_known_as(const engine::Identity& identity) { return engine().known_as(identity); }

std::vector<engine::Identity> identities_of(const Group& group) {
  std::vector<engine::Identity> identities(group.size());
  for (int rank = 0; rank < group.size(); ++rank)
    identities[rank] = identity_of(group.peers()[rank]);
  return identities;
}

Ref<Group> group_known_as(std::span<const engine::Identity> identities) {
  std::vector<PeerId> peers(identities.size());
  std::transform(identities.begin(), identities.end(), peers.begin(), peer_known_as);
  return group_of(std::move(peers));
}

int group_size(const Group& group) { return group.size(); }

int group_rank(const Group& group) { return group.rank_of(runtime().peer); }

std::vector<int> group_translate_ranks(const Group& from, std::span<const int> ranks,
                                       const Group& to) {
  std::vector<int> translated;
  translated.reserve(ranks.size());
  for (const int rank : ranks) {
    if (rank != kProcNull) check_rank(from, rank);
    translated.push_back(rank == kProcNull ? kProcNull : to.rank_of(from.peers()[rank]));
  }
  return translated;
}

Comparison group_compare(const Group& left, const Group& right) {
  if (left.peers() == right.peers()) return Comparison::kIdent;
  const bool same = left.size() == right.size() && members_by_presence(left, right, false).empty();
  return same ? Comparison::kSimilar : Comparison::kUnequal;
}

Ref<Group> group_union(const Group& first, const Group& second) {
  std::vector<PeerId> peers = members(first, [](int) { return true; });
  const std::vector<PeerId> more = members_by_presence(second, first, false);
  peers.insert(peers.end(), more.begin(), more.end());
  return derived_group(first.size() != 0 ? first : second, std::move(peers));
}

Ref<Group> group_intersection(const Group& first, const Group& second) {
  return derived_group(first, members_by_presence(first, second, true));
}

Ref<Group> group_difference(const Group& first, const Group& second) {
  return derived_group(first, members_by_presence(first, second, false));
}

Ref<Group> group_incl(const Group& group, Numbers ranks) {
  return Selection(group, ranks).chosen();
}

Ref<Group> group_excl(const Group& group, Numbers ranks) { return Selection(group, ranks).rest(); }

Ref<Group> group_range_incl(const Group& group, std::span<const RankRange> ranges) {
  return Selection(group, ranges).chosen();
}

Ref<Group> group_range_excl(const Group& group, std::span<const RankRange> ranges) {
  return Selection(group, ranges).rest();
}

void group_free(Group& group) { group.take_back(); }

}  // namespace railmpi::mpi
