// How a rank parts from its peers, and notices that they have gone.
#include <algorithm>

#include "engine/engine.hpp"

namespace railmpi::engine {
namespace {

// How long a wait lasts before it asks whether the peer has left. A receipt usually comes at once,
// and a message whenever the peer gets to it.
constexpr Duration kReceiptIsOverdue = std::chrono::milliseconds(100);
constexpr Duration kMessageIsOverdue = std::chrono::seconds(1);

}  // namespace

bool Engine::has_left(PeerId id) const { return connector_.has_left(id) || leavers_.contains(id); }

void Engine::watch_for_leave(PeerId id) {
  if (peers_.is_external_peer(id) || bootstrap_.sees_ranks_off())
    return connector_.watch_for_leave(id);
  tell(id, wire::Parting::News::kTellMe);
}

void Engine::tell(PeerId id, wire::Parting::News news) {
  or_end_job([&] {
    Peer& peer = reach(id);
    peer.send_control(wire::Parting{.news = news});
    flush(peer);
  });
}

void Engine::on_parting(Peer& peer, wire::Parting::News news) {
  using enum wire::Parting::News;
  if (news == kGone) leavers_.insert(peer.id);
  if (news == kExpected) is_expected_ = true;
  if (news == kTellMe) enquirers_.insert(peer.id);
  if (if_expected_) answer_as_leaver();
}

void Engine::answer_as_leaver() {
  if (is_expected_) if_expected_();
  for (const PeerId id : std::exchange(enquirers_, {})) tell(id, wire::Parting::News::kGone);
}

void Engine::take_leave(std::function<void()> if_expected) {
  if_expected_ = std::move(if_expected);
  answer_as_leaver();
}

void Engine::expect_neighbour() {
  tell((self() + 1) % job_peers().size(), wire::Parting::News::kExpected);
}

void Engine::wait_for(const Request& request, PeerId partner) {
  if (request.done()) return;
  or_end_job([&] {
    Timer overdue(loop_, [&] { watch_for_leave(partner); });
    overdue.start(kMessageIsOverdue);
    wait_until([&] { return request.done() || has_left(partner); },
               [&request](Wants& wants) { wants.push_back(Want::of(request)); });
    // All that it sent has arrived, but may lie unread in shared memory.
    while (!request.done() && progress()) continue;
    if (request.done()) return;
    fail("it needs rank {}{}, which is done with MPI", peers_.name_of(partner).rank,
         peers_.is_external_peer(partner) ? " of another job" : "");
  });
}

bool Engine::has_transfers_with(const Peer& peer) const {
  return outgoing_.involves(peer) || incoming_.involves(peer);
}

void Engine::settle_with(std::vector<PeerId> ids) {
  const auto settled = [this](PeerId id) {
    Peer& peer = peers_[id];
    if (!peers_.has_met(id) || id == self() || has_left(id)) return true;
    return !peer.has_queued_frames() && !has_transfers_with(peer) &&
           (!peer.channel || peer.channel->settle());
  };
  release_bundles();
  std::erase_if(ids, settled);
  if (ids.empty()) return;
  Timer overdue(loop_, [&] {
    for (const PeerId id : ids) {
      if (!settled(id)) watch_for_leave(id);
    }
  });
  overdue.start(kReceiptIsOverdue);
  for (const PeerId id : ids) wait_until([&] { return settled(id); });
}

void Engine::settle() { settle_with(peers_.all_met()); }

// When every rank is here, every receive has completed, so nothing that is left in flight matters.
void Engine::finish() {
  // Other jobs do not join the barrier, so each must say that it has all that was sent to it.
  std::vector<PeerId> external_peers = peers_.all_met();
  std::erase_if(external_peers, [this](PeerId id) { return !peers_.is_external_peer(id); });
  settle_with(std::move(external_peers));
  bootstrap_.enter_barrier();
  wait_until([&] { return !bootstrap_.in_barrier(); }, WantsOnly<Want::Kind::kTheEnd>());
  stop();
}

JobHolds Engine::hold_jobs_of(const PeerList& peers) {
  JobHolds holds = peers_.hold_jobs_of(peers);
  or_end_job([this] { forget_past_external_peers(); });
  return holds;
}

// Takes the next step towards forgetting it, and says whether none is left.
bool Engine::let_go_of(PeerId external_peer) {
  if (!peers_.has_met(external_peer)) return true;
  connector_.watch_for_leave(external_peer);
  if (!has_left(external_peer)) return false;
  Peer& peer = peers_[external_peer];
  for (Link& link : peer.channel->links()) peer.channel->close(link);
  peer.controls.clear();
  flush(peer);
  return peer.channel->links().empty() && !peer.has_queued_frames() && !has_transfers_with(peer) &&
         peer.unexpected_bytes == 0;
}

void Engine::forget_past_external_peers() {
  for (const std::vector<PeerId>& external_peers : peers_.released_jobs()) {
    release_bundles();
    const auto ready =
        std::ranges::count_if(external_peers, [this](PeerId id) { return let_go_of(id); });
    if (ready != std::ssize(external_peers)) continue;
    for (const PeerId id : external_peers) {
      if (peers_.has_met(id)) peers_[id].channel->retire();
      incoming_.forget(id);
      connector_.forget(id);
      peers_.forget(id);
    }
  }
}

}  // namespace railmpi::engine
