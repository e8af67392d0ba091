// Messages that wait for their receive, and the bound on the memory that they take.
#include "engine/engine.hpp"

namespace railmpi::engine {
namespace {

// A peer that holds less than this is not the cause of a flood, and is left alone.
constexpr std::size_t kFairShare = 64 * kKiB;

}  // namespace

Message& Engine::keep(Peer& peer, const Arrival& arrival, ByteView frame) {
  Message& message = messages_.make(arrival, &peer, frame);
  matcher_.add(message);
  peer.unexpected_bytes += message.footprint();
  if (messages_.footprint() > unexpected_limit_ && peer.unexpected_bytes > kFairShare) {
    throttle(peer, true);
  }
  return message;
}

void Engine::discard(Message& message) {
  Peer& peer = *message.peer;
  peer.unexpected_bytes -= message.footprint();
  messages_.free(message);
  if (messages_.footprint() < unexpected_limit_ / 2 || peer.unexpected_bytes < kFairShare / 2) {
    throttle(peer, false);
  }
}

void Engine::throttle(Peer& peer, bool on) {
  if (peer.throttled == on) return;
  peer.throttled = on;
  or_end_job([&] { peer.send_control(wire::Throttle{.on = on ? 1U : 0U}); });
  flush(peer);
}

std::optional<Arrival> Engine::probe(const Envelope& pattern) {
  const Message* message = matcher_.has_messages() ? matcher_.find_message(pattern) : nullptr;
  if (message == nullptr) return std::nullopt;
  return message->arrival;
}

Message* Engine::claim(const Envelope& pattern) {
  Message* message = matcher_.find_message(pattern);
  if (message != nullptr) matcher_.remove(*message);
  return message;
}

void Engine::receive(Request& request, Message& claimed, const datatype::Buffer& into) {
  request.cancelled_ = false;
  request.buffer_ = into;
  if (claimed.is_rts()) {
    rts_index_.remove(claimed);
    or_end_job([&] { incoming_.start(request, *claimed.peer, claimed.frame(), 0); });
    flush(*claimed.peer);
  } else {
    request.complete_with(claimed.arrival.envelope, claimed.frame().subspan(sizeof(wire::Eager)));
  }
  discard(claimed);
}

}  // namespace railmpi::engine
