#include "engine/flow/unexpected.hpp"

#include "base/debug_log.hpp"

namespace railmpi::engine {
namespace {

// A peer that holds less than this is not the cause of a flood, and is left alone.
constexpr std::size_t kFairShare = 64 * kKiB;

}  // namespace

UnexpectedQueue::~UnexpectedQueue() {
  matcher_.for_each_message([&](Message& message) {
    matcher_.remove(message);
    store_.free(message);
  });
}

void UnexpectedQueue::keep(Peer& peer, const Arrival& arrival, ByteView frame) {
  Message& message = store_.make(arrival, &peer, frame);
  matcher_.add(message);
  if (message.is_rts()) rts_index_.add(message);
  peer.unexpected_bytes += message.footprint();
  if (store_.footprint() > limit_ && peer.unexpected_bytes > kFairShare) throttle(peer, true);
}

void UnexpectedQueue::discard(Message& message) {
  Peer& peer = *message.peer;
  RAILMPI_ASSERT(peer.unexpected_bytes >= message.footprint());
  if (message.is_rts()) rts_index_.remove(message);
  peer.unexpected_bytes -= message.footprint();
  store_.free(message);
  if (store_.footprint() < limit_ / 2 || peer.unexpected_bytes < kFairShare / 2)
    throttle(peer, false);
}

void UnexpectedQueue::drop(Message& message) {
  Peer& peer = *message.peer;
  decline(peer, message.frame());
  matcher_.remove(message);
  discard(message);
  outbox_.flush(peer);
}

void UnexpectedQueue::decline(Peer& peer, ByteView frame) {
  if (wire::kind_of(frame) != wire::Kind::kRts) return;
  const auto rts = ByteReader(frame).get<wire::Rts>();
  peer.send_control(wire::Fin{.sender = rts.sender, .size = rts.size});
}

void UnexpectedQueue::on_cancel(Peer& peer, const wire::Cancel& cancel) {
  Message* message = rts_index_.find(peer, cancel.sender, matcher_);
  if (message == nullptr || !message->unmatched()) return;
  matcher_.remove(*message);
  discard(*message);
  peer.send_control(wire::Cancelled{.sender = cancel.sender});
}

void UnexpectedQueue::on_recall(Peer& peer, const wire::Recall& recall) {
  Message* message = rts_index_.find(peer, recall.sender, matcher_);
  if (message == nullptr) return;
  message->forget_exposed_memory();
  peer.send_control(wire::Recalled{.sender = recall.sender});
}

void UnexpectedQueue::throttle(Peer& peer, bool on) {
  if (peer.throttled == on) return;
  RAILMPI_LOG(kProtocol, "rank {} must {} an RTS for every message; {} bytes wait for a receive",
              peer.id, on ? "now send" : "no longer send", store_.footprint());
  peer.throttled = on;
  peer.send_control(wire::Throttle{.on = on ? 1U : 0U});
  outbox_.flush(peer);
}

}  // namespace railmpi::engine
