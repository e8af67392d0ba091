#include "engine/peers/departures.hpp"

#include "base/debug_log.hpp"

namespace railmpi::engine {
namespace {

// Longer than ranks take to hear that the last barrier is over, when all links break.
constexpr Duration kBeforeAskingAfterRank = std::chrono::milliseconds(200);

}  // namespace

Departures::Departures(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const PeerTable& peers,
                       std::function<void(PeerId)> on_left)
    : bootstrap_(bootstrap),
      peers_(peers),
      on_left_(std::move(on_left)),
      doubt_timer_(loop, [this] {
        for (const PeerId peer : std::exchange(doubted_, {})) watch(peer);
      }) {}

void Departures::watch(PeerId peer) {
  if (!watched_.insert(peer).second) return;
  const PeerName name = peers_.name_of(peer);
  if (!peers_.is_external_peer(peer) && !bootstrap_.has_joined(static_cast<int>(peer))) {
    return note_left(name);
  }
  bootstrap_.ask({.topic = bootstrap::Topic::kSeeOff, .body = ByteWriter().put(name).take()},
                 [this, name](const bootstrap::Reply&) { note_left(name); });
}

void Departures::doubt(PeerId peer) {
  if (stopped_ || !can_watch(peer)) return;
  if (peers_.is_external_peer(peer)) return watch(peer);
  doubted_.insert(peer);
  if (!doubt_timer_.running()) doubt_timer_.start(kBeforeAskingAfterRank);
}

void Departures::note_left(PeerName name) {
  const std::optional<PeerId> id = peers_.find(name);
  if (!id) return;
  RAILMPI_LOG(kPeers, "rank {} of job {} has left", name.rank, name.job);
  departed_.insert(*id);
  on_left_(*id);
}

void Departures::forget(PeerId external_peer) {
  watched_.erase(external_peer);
  departed_.erase(external_peer);
}

void Departures::stop() {
  stopped_ = true;
  doubt_timer_.stop();
}

}  // namespace railmpi::engine
