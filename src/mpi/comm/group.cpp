#include "mpi/comm/group.hpp"

#include <algorithm>
#include <numeric>

#include "base/objects/small_vector.hpp"
#include "mpi/core/dialect.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

using engine::PeerId;

using engine::PeerList;

// Each of these two returns a function that gives a visitor the ranks that the program has named,
// in their order.
auto named_ranks(const Group& group, Numbers ranks) {
  return [&group, ranks](const auto& visit) {
    for (std::size_t i = 0; i < ranks.size(); ++i) visit(group.checked(ranks[i]));
  };
}

auto named_ranks(const Group& group, std::span<const RankRange> ranges) {
  return [&group, ranges](const auto& visit) {
    for (const auto& [first, last, stride] : ranges) {
      group.checked(first);
      if (stride == 0 || (stride > 0 ? last < first : last > first)) {
        fail(ErrorClass::kArg, "a stride of {} does not lead from {} to {}", stride, first, last);
      }
      for (datatype::Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        visit(group.checked(rank));
    }
  };
}

class DistinctRanks {
 public:
  // Throws if a rank is named twice.
  [[gnu::noinline]] DistinctRanks(const Group& group, const auto& each_rank) {
    for (int rank = 0; rank < group.size(); rank += kWordBits) words_.push_back(0);
    each_rank([this](int rank) {
      if (has(rank)) fail(ErrorClass::kRank, "rank {} is named twice", rank);
      words_[rank / kWordBits] |= bit_of(rank);
    });
  }

  bool has(int rank) const { return (words_[rank / kWordBits] & bit_of(rank)) != 0; }

 private:
  static constexpr int kWordBits = 64;
  static std::uint64_t bit_of(int rank) { return std::uint64_t{1} << rank % kWordBits; }

  SmallVector<std::uint64_t, 16> words_;
};

// Adds those of a group's members whose ranks are kept.
void add_members(PeerList& peers, const Group& group, const auto& keep) {
  for (int rank = 0; rank < group.size(); ++rank) {
    if (keep(rank)) peers.push_back(group.peers()[rank]);
  }
}

Ref<Group> new_group(PeerList&& peers, Handle session) {
  if (peers.size() == 0) return Ref(*find<Group>(dialect().group_empty));
  Ref<Group> group = make<Group>(std::move(peers));
  group->session = session;
  return group;
}

// The peers, and then the members of a group that are present in another, or that are not.
[[gnu::flatten]] Ref<Group> by_presence(PeerList peers, const Group& group, const Group& other,
                                        bool present, Handle session) {
  add_members(peers, group, [&](int rank) {
    return (other.rank_of(group.peers()[rank]) != kUndefined) == present;
  });
  return new_group(std::move(peers), session);
}

[[gnu::flatten]] Ref<Group> including(const Group& group, const auto& each_rank) {
  PeerList peers;
  int before = -1;
  // While the ranks rise none can come twice, and the work does not grow with the group.
  bool rising = true;
  each_rank([&](int rank) {
    if (rising && rank <= before) {
      const DistinctRanks checked(group, each_rank);
      rising = false;
    }
    before = rank;
    peers.push_back(group.peers()[rank]);
  });
  return new_group(std::move(peers), group.session);
}

Ref<Group> excluding(const Group& group, const auto& each_rank) {
  const DistinctRanks named(group, each_rank);
  PeerList peers;
  add_members(peers, group, [&](int rank) { return !named.has(rank); });
  return new_group(std::move(peers), group.session);
}

}  // namespace

Group::Group(engine::PeerList peers)
    : Object(kSpecies),
      peers_(std::move(peers)),
      other_jobs_(instance->runtime ? engine().hold_jobs_of(peers_) : engine::JobHolds()) {}

[[gnu::noinline]] void Group::refuse(datatype::Count rank) const {
  fail(ErrorClass::kRank, "rank {} is not in a group of {}", rank, size());
}

[[gnu::noinline]] int Group::search_for(PeerId peer) const {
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

Ref<Group> group_of(std::vector<PeerId> peers) { return new_group(PeerList(std::move(peers)), 0); }

Ref<Group> group_of_ranks(const Group& origin, std::vector<std::uint32_t> ranks) {
  for (std::uint32_t& each : ranks) each = origin.peers()[static_cast<int>(each)];
  return new_group(PeerList(std::move(ranks)), origin.session);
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
  Ref<Group> group = group_of(std::move(peers));
  for (const auto& job : group->other_jobs()) engine().meet_job(*job);
  return group;
}

int group_rank(const Group& group) { return group.rank_of(runtime().peer); }

Comparison group_compare(const Group& left, const Group& right) {
  if (left.size() != right.size()) return Comparison::kUnequal;
  if (left.peers() == right.peers()) return Comparison::kIdent;
  for (int rank = 0; rank < left.size(); ++rank) {
    if (right.rank_of(left.peers()[rank]) == kUndefined) return Comparison::kUnequal;
  }
  return Comparison::kSimilar;
}

Ref<Group> group_union(const Group& first, const Group& second) {
  return by_presence(first.peers(), second, first, false,
                     (first.size() != 0 ? first : second).session);
}

Ref<Group> group_intersection(const Group& first, const Group& second) {
  return by_presence({}, first, second, true, first.session);
}

Ref<Group> group_difference(const Group& first, const Group& second) {
  return by_presence({}, first, second, false, first.session);
}

Ref<Group> group_incl(const Group& group, Numbers ranks) {
  return including(group, named_ranks(group, ranks));
}

Ref<Group> group_excl(const Group& group, Numbers ranks) {
  return excluding(group, named_ranks(group, ranks));
}

Ref<Group> group_range_incl(const Group& group, std::span<const RankRange> ranges) {
  return including(group, named_ranks(group, ranges));
}

Ref<Group> group_range_excl(const Group& group, std::span<const RankRange> ranges) {
  return excluding(group, named_ranks(group, ranges));
}

}  // namespace railmpi::mpi
