#include "engine/peer_table.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace railmpi::engine {
namespace {

constexpr std::uint32_t kShmEagerLimit = 16 * kKiB;
constexpr std::uint32_t kShmFragmentSize = 32 * kKiB;
static_assert(kShmFragmentSize + wire::kHeaderRoom <= transport::shm::kMaxFrameSize);

}  // namespace

PeerTable::PeerTable(bootstrap::Bootstrap& bootstrap, const Settings& settings,
                     transport::shm::Transport& shm, Channels& channels)
    : bootstrap_(bootstrap),
      job_(bootstrap.job()),
      shm_(shm),
      channels_(channels),
      single_copy_(settings.single_copy),
      shm_members_(settings.allow_shm ? job_.local_ranks
                                      : std::vector{static_cast<int>(job_.self.rank)}),
      index_(static_cast<std::size_t>(job_.size), &stranger_) {}

Peer& PeerTable::meet(PeerId id) {
  if (has_met(id)) return *index_[id];
  Peer& peer = *met_.emplace_back(std::make_unique<Peer>());
  peer.id = id;
  if (const std::size_t member = member_index(static_cast<int>(id)); member < shm_members_.size()) {
    link_by_shared_memory(peer, member);
  } else {
    peer.channel = std::make_unique<Channel>(channels_, peer);
    // Only what fits any connection, until the route shows that there can be no RDMA.
    peer.fit_to_frames_of(transport::kRdmaFrameSize);
  }
  index_[id] = &peer;
  return peer;
}

Peer& PeerTable::meet_member(std::size_t shm_member) {
  if (shm_member >= shm_members_.size()) {
    fail(ErrorClass::kIntern, "shared memory is damaged: a frame claims sender {}", shm_member);
  }
  return meet(static_cast<PeerId>(shm_members_[shm_member]));
}

void PeerTable::link_by_shared_memory(Peer& peer, std::size_t member) {
  peer.link = shm_.link_to(member);
  if (single_copy_) peer.memory = shm_.memory_of(member);
  peer.eager_limit = kShmEagerLimit;
  peer.fragment_size = kShmFragmentSize;
}

PeerId PeerTable::id_of(PeerName name) {
  if (name.job == job_.self.job) {
    if (is_guest(name.rank)) fail(ErrorClass::kIntern, "this job has no rank {}", name.rank);
    return name.rank;
  }
  const auto [entry, is_new] = guest_ids_.try_emplace(name, static_cast<PeerId>(index_.size()));
  if (is_new) {
    guests_.push_back({{name}});
    index_.push_back(&stranger_);
  }
  return entry->second;
}

PeerId PeerTable::known_as(const Identity& identity) {
  const PeerId id = id_of(identity.name);
  if (is_guest(id)) {
    const auto next = static_cast<int>(job_.host_names.size() + guest_hosts_.size());
    const auto host = guest_hosts_.try_emplace({identity.name.job, identity.host}, next).first;
    guests_[id - job_.size] = {identity, host->second};
  }
  return id;
}

PeerName PeerTable::name_of(PeerId id) const {
  return is_guest(id) ? guest(id).identity.name : PeerName{job_.self.job, id};
}

Identity PeerTable::identity_of(PeerId id) const {
  return is_guest(id) ? guest(id).identity : Identity{name_of(id), host_of(id)};
}

int PeerTable::host_of(PeerId id) const {
  return is_guest(id) ? guest(id).host_number : bootstrap_.host_of(static_cast<int>(id));
}

std::vector<Peer*> PeerTable::guests_met() const {
  std::vector<Peer*> guests;
  for (const auto& peer : met_) {
    if (is_guest(peer->id)) guests.push_back(peer.get());
  }
  return guests;
}

std::size_t PeerTable::member_index(int rank) const {
  const auto found = std::lower_bound(shm_members_.begin(), shm_members_.end(), rank);
  if (found == shm_members_.end() || *found != rank) return shm_members_.size();
  return static_cast<std::size_t>(found - shm_members_.begin());
}

std::vector<bootstrap::Traffic> PeerTable::traffic() const {
  std::map<
      std::tuple<std::uint32_t, int, std::string, std::string, std::optional<fabric::ServiceClass>>,
      bootstrap::Traffic>
      rows;
  for (const auto& peer : met_) {
    if (peer->id == job_.self.rank) continue;
    const auto [name, host] = identity_of(peer->id);
    const Tally local{bootstrap::Carrier::kShm, {}, peer->bytes_sent, peer->messages_sent};
    for (const Tally& tally : peer->channel ? peer->channel->tallies() : std::vector{local}) {
      if (tally.bytes == 0 && tally.messages == 0 && tally.outages == 0) continue;
      bootstrap::Traffic& row =
          rows[{name.job, host, tally.path.device, tally.path.kind, tally.path.service}];
      row.carrier = tally.carrier;
      row.device = tally.path.device;
      row.path = tally.path.kind;
      row.service = tally.path.service;
      row.to_host = host;
      if (is_guest(peer->id)) row.to_job = name.job;
      row.bytes += tally.bytes;
      row.messages += tally.messages;
      row.outages = std::max(row.outages, tally.outages);
      // A link also ends when the peer exits, or has a better one.
      if (tally.outages != 0) row.replays += tally.replays;
    }
  }
  std::vector<bootstrap::Traffic> traffic;
  traffic.reserve(rows.size());
  for (auto& [key, row] : rows) traffic.push_back(std::move(row));
  return traffic;
}

}  // namespace railmpi::engine
