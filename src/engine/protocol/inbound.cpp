// What the engine does with each frame that arrives.
#include "engine/engine.hpp"

namespace railmpi::engine {

[[gnu::always_inline]] inline bool Engine::try_match_eager(ByteView frame) {
  ByteReader reader(frame);
  const auto header = reader.get<wire::Eager>();
  if (!header.is_of_its_kind()) return false;
  Request* receive = matcher_.take_receive(header.envelope());
  if (receive == nullptr) return false;
  receive->complete_with(header.envelope(), reader.rest());
  return true;
}

void Engine::drain_shared_memory() {
  shm_.drain([this](std::size_t member, ByteView frame) __attribute__((always_inline)) {
    // What follows the last awaited message is better left until its receive is posted.
    if (try_match_eager(frame)) [[likely]] {
      return matcher_.has_receives();
    }
    const auto idle = [this] { return incoming_.idle() && outgoing_.idle(); };
    const bool was_idle = idle();
    Peer& peer = peers_.meet_member(member);
    handle(peer, frame);
    // A bounce buffer is best refilled at once, while it is in the nearest cache.
    if (!peer.cts_queue.empty()) return false;
    return was_idle || !idle() || matcher_.has_receives();
  });
}

// A short message for a lone receive is delivered with no call.
void Engine::on_frame(Peer& peer, ByteView frame) {
  const std::size_t size = frame.size() - sizeof(wire::Eager);
  if (size > kLongestShortCopy || finished_) return on_any_frame(peer, frame);
  wire::Eager header;
  std::memcpy(&header, frame.data(), sizeof header);
  Request* receive = matcher_.first_if_it_matches(header.envelope());
  if (receive == nullptr ||
      !receive->try_complete_plainly(header.envelope(), {frame.data() + sizeof header, size})) {
    return on_any_frame(peer, frame);
  }
  matcher_.withdraw_first();
}

void Engine::on_any_frame(Peer& peer, ByteView frame) {
  if (!finished_ && !try_match_eager(frame)) handle(peer, frame);
}

void Engine::on_read_done(Peer& peer, std::uint64_t token) {
  if (finished_) return;
  incoming_.on_read_done(peer, token);
  flush(peer);
}

// Any frame but an eager message that a receive awaits.
void Engine::handle(Peer& peer, ByteView frame) {
  ByteReader reader(frame);
  switch (const auto kind = wire::kind_of(frame)) {
    case wire::Kind::kEager: {
      const Envelope envelope = reader.get<wire::Eager>().envelope();
      keep(peer, {envelope, reader.rest().size()}, frame);
      return;
    }
    case wire::Kind::kFragment: {
      const auto fragment = reader.get<wire::Fragment>();
      if (!peer.channel) reader.get_raw(kCacheLine - sizeof fragment);
      return incoming_.on_fragment(peer, fragment, reader.rest());
    }
    case wire::Kind::kBundle: return on_bundle(peer, reader);
    case wire::Kind::kRts: on_rts(peer, frame); break;
    case wire::Kind::kCts: outgoing_.on_cts(peer, reader.get<wire::Cts>()); break;
    case wire::Kind::kWritten: incoming_.on_written(peer, reader.get<wire::Written>()); break;
    case wire::Kind::kFin: outgoing_.on_fin(peer, reader.get<wire::Fin>()); break;
    case wire::Kind::kCancel: on_cancel(peer, reader.get<wire::Cancel>()); break;
    case wire::Kind::kCancelled: outgoing_.on_cancelled(peer, reader.get<wire::Cancelled>()); break;
    case wire::Kind::kRecall: on_recall(peer, reader.get<wire::Recall>()); break;
    case wire::Kind::kRecalled: outgoing_.on_recalled(peer, reader.get<wire::Recalled>()); break;
    case wire::Kind::kRkeyRequest:
      outgoing_.on_rkey_request(peer, reader.get<wire::RkeyRequest>());
      break;
    case wire::Kind::kRkeyReply:
      incoming_.on_rkey_reply(peer, reader.get<wire::RkeyReply>());
      break;
    case wire::Kind::kNewAddress:
      reader.get<wire::NewAddress>();
      if (peer.channel) connector_.rails_to(peer).on_address(reader.rest());
      break;
    case wire::Kind::kParting: on_parting(peer, reader.get<wire::Parting>().news); break;
    case wire::Kind::kWantPrefix:
      peer.wants_prefixes = reader.get<wire::WantPrefix>().classes;
      break;
    case wire::Kind::kThrottle:
      peer.throttles_us = reader.get<wire::Throttle>().on != 0;
      peer.allowance = 0;
      break;
    default:
      fail(ErrorClass::kIntern, "rank {} sent a frame of unknown kind {}", peer.id,
           static_cast<std::uint32_t>(kind));
  }
  flush(peer);
}

void Engine::on_bundle(Peer& peer, ByteReader reader) {
  reader.get<wire::Bundle>();
  while (!reader.rest().empty()) {
    const ByteView frame = reader.get_sized();
    if (wire::kind_of(frame) != wire::Kind::kEager) {
      fail(ErrorClass::kIntern, "rank {} bundled a frame that is no message", peer.id);
    }
    if (!try_match_eager(frame)) handle(peer, frame);
  }
}

void Engine::on_rts(Peer& peer, ByteView frame) {
  const auto rts = ByteReader(frame).get<wire::Rts>();
  peer.prefix_for.reset();
  if (Request* receive = matcher_.take_receive(rts.envelope())) {
    incoming_.start(*receive, peer, frame, rts.prefix_bounce_buffers);
  } else {
    rts_index_.add(keep(peer, {rts.envelope(), rts.size}, frame));
  }
}

}  // namespace railmpi::engine
