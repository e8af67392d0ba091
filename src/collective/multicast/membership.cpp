// Whether a team multicasts. Every decision is made by all its hosts together.
#include "collective/multicast/multicast.hpp"
#include "engine/engine.hpp"

namespace railmpi::collective {
namespace {

// A join takes milliseconds, which a communicator that is soon freed would never win back.
constexpr int kUsesBeforeJoining = 16;
// Switches take a while to learn of a group.
constexpr Duration kLongestDeafness = std::chrono::seconds(1);

struct Terms {
  std::uint64_t group_name = 0;
  std::uint64_t datagram_size = UINT64_MAX;
  // Zero is a refusal.
  std::uint64_t burst = Burst::kMostFragments;

  void merge(const Terms& other) {
    datagram_size = std::min(datagram_size, other.datagram_size);
    burst = std::min(burst, other.burst);
  }
};

}  // namespace

std::unique_ptr<Multicast> Multicast::of(const Team& team) {
  const engine::Engine& engine = *team.engine;
  const engine::PeerList& peers = *team.local;
  if (team.inter() || team.size() < 2) return nullptr;
  if (team.hierarchy == nullptr && engine.host_of(peers[0]) == engine.host_of(peers[1])) {
    return nullptr;
  }
  if (peers.highest() > engine.job_peers().highest()) return nullptr;
  return std::make_unique<Multicast>(
      team, team.hierarchy != nullptr ? team.hierarchy->hosts() : team.size());
}

bool Multicast::suits(MulticastUse use, std::size_t size) const {
  return multicasts(*team_.tunables, team_.engine->groups().mode(), use, size, hosts_);
}

bool Multicast::count_use() {
  if (stage_ != Stage::kNew) return stage_ == Stage::kJoined;
  return team_.engine->groups().mode() == MulticastMode::kOn || ++uses_ > kUsesBeforeJoining;
}

void Multicast::join() {
  engine::Engine& engine = *team_.engine;
  const RepairTree tree(team_, 0);
  Terms terms{.group_name = random_number()};
  tree.agree(terms);
  group_name_ = terms.group_name;
  cipher_.emplace(engine.groups().secret(), "multicast", group_name_);
  try {
    const int toward = tree.is_root() ? tree.children().front() : 0;
    group_ = engine.groups().join((*team_.local)[toward], static_cast<std::uint32_t>(group_name_));
    engine.wait_until([this] { return group_->state() != transport::Group::State::kJoining; });
    if (group_->state() == transport::Group::State::kOut) fail("{}", group_->failure());
    terms.merge({0, group_->datagram_size(), group_->burst()});
  } catch (const Error& error) {
    engine.groups().note_unused(fabric::Cause::kJoinFailed,
                                fmt::format("could not join a multicast group: {}", error.what()));
    terms.burst = 0;
  }
  tree.agree(terms);
  if (terms.burst == 0) return give_up();

  stage_ = Stage::kJoined;
  fragment_size_ = terms.datagram_size - Burst::kOverhead;
  fragments_per_burst_ = terms.burst;
  sent_ = &engine.groups().row_for(*group_);
  last_heard_well_ = engine.loop().now();
}

void Multicast::review() {
  const Instant now = team_.engine->loop().now();
  if (2 * lost_ <= expected_) last_heard_well_ = now;
  Terms terms;
  if (group_->state() == transport::Group::State::kOut) {
    team_.engine->groups().note_unused(fabric::Cause::kMulticastLost,
                                       "is out of its multicast group: " + group_->failure());
    terms.burst = 0;
  } else if (now - last_heard_well_ > kLongestDeafness) {
    team_.engine->groups().note_unused(fabric::Cause::kMulticastLost,
                                       fmt::format("missed {} of {} multicast packets on {}", lost_,
                                                   expected_, group_->label().device));
    terms.burst = 0;
  }
  reviewed_at_ = next_burst_;
  expected_ = lost_ = 0;
  patience_ = std::max(kLeastPatience, patience_ - patience_ / 8);
  RepairTree(team_, 0).agree(terms);
  if (terms.burst == 0) give_up();
}

void Multicast::give_up() {
  stage_ = Stage::kGivenUp;
  group_.reset();
}

}  // namespace railmpi::collective
