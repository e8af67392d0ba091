#include "engine/progress/waits.hpp"

namespace railmpi::engine {

Want Want::of_state(const RequestState& request) {
  using Stage = RequestState::Stage;
  const Stage stage = request.stage;
  if (stage == Stage::kDone) return {};
  // Only a receive learns a size from its peer.
  const bool receives =
      stage == Stage::kPosted || (stage == Stage::kMoving && request.sent_size != 0);
  return {.kind = receives ? Kind::kReceive : Kind::kSend,
          .envelope = request.envelope,
          .peer = request.peer,
          .size = request.buffer.size,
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

}  // namespace railmpi::engine
