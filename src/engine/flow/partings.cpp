#include "engine/flow/partings.hpp"

namespace railmpi::engine {

void Partings::watch(PeerId id) {
  Departures& departures = connector_.departures();
  departures.can_watch(id) ? departures.watch(id) : tell(id, wire::Parting::News::kTellMe);
}

void Partings::take_leave(std::function<void()> if_expected) {
  if_expected_ = std::move(if_expected);
  answer_as_leaver();
}

void Partings::on_parting(Peer& peer, wire::Parting::News news) {
  using enum wire::Parting::News;
  if (news == kGone) leavers_.insert(peer.id);
  if (news == kExpected) is_expected_ = true;
  if (news == kTellMe) enquirers_.insert(peer.id);
  if (if_expected_) answer_as_leaver();
}

void Partings::tell(PeerId id, wire::Parting::News news) {
  Peer& peer = connector_.reach(id);
  peer.send_control(wire::Parting{.news = news});
  outbox_.flush(peer);
}

void Partings::answer_as_leaver() {
  if (is_expected_) if_expected_();
  for (const PeerId id : std::exchange(enquirers_, {})) tell(id, wire::Parting::News::kGone);
}

}  // namespace railmpi::engine
