#include "engine/progress/waits.hpp"

#include "engine/engine.hpp"

namespace railmpi::engine {

Want Want::of(const Request& request) {
  using Stage = Request::Stage;
  const Stage stage = request.stage_;
  if (stage == Stage::kDone) return {};
  // Only a receive learns a size from its peer.
  const bool receives =
      stage == Stage::kPosted || (stage == Stage::kMoving && request.sent_size_ != 0);
  return {.kind = receives ? Kind::kReceive : Kind::kSend,
          .envelope = request.envelope_,
          .peer = request.peer_,
          .size = request.buffer_.size,
          .moving = stage == Stage::kQueued || stage == Stage::kMoving};
}

Wait::~Wait() { unlink(); }

std::unique_ptr<Wait> Waits::enter(Instant since) {
  auto wait = std::make_unique<Wait>();
  open_.push_back(*wait);
  if (name_call != nullptr) wait->call = name_call();
  wait->serial = ++last_serial_;
  wait->since = since;
  return wait;
}

Inspection Engine::inspect() {
  Inspection seen;
  seen.program_is_away = on_service_thread_;
  seen.at_rest = !waits_.open().empty() && incoming_.idle() && !shm_.has_frames();
  if (seen.at_rest) seen.undelivered = ask_for_receipts();
  const auto note = [&seen](Wants& shown, const Want& want) {
    ++seen.unmatched_count;
    if (shown.size() < Inspection::kShown) shown.push_back(want);
  };
  matcher_.for_each_receive([&](const Request& posted) { note(seen.receives, Want::of(posted)); });
  matcher_.for_each_message([&](const Message& message) {
    const auto& [envelope, size] = message.arrival;
    note(seen.messages, {Want::Kind::kSend, envelope, message.peer->id, size});
  });
  return seen;
}

// Returns the peers whose acknowledgements are missing, which a later look may find.
std::vector<PeerId> Engine::ask_for_receipts() {
  std::vector<Peer*> met = peers_.external_peers_met();
  for (PeerId id = 0; !peers_.is_external_peer(id); ++id) {
    if (peers_.has_met(id)) met.push_back(&peers_[id]);
  }
  std::vector<PeerId> owing;
  for (Peer* peer : met) {
    const bool settled = !peer->channel || peer->channel->settle();
    if (!settled || peer->has_queued_frames()) owing.push_back(peer->id);
  }
  return owing;
}

}  // namespace railmpi::engine
