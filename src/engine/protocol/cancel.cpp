// Taking a send or a receive back, whatever the program at the other end is doing.
#include "engine/engine.hpp"

namespace railmpi::engine {

void Engine::cancel(Request& request) {
  switch (request.stage_) {
    case Request::Stage::kPosted: matcher_.withdraw(request); break;
    case Request::Stage::kQueued: request.unlink(); break;
    case Request::Stage::kRtsSent:
      outgoing_.cancel(peers_[request.peer_], request);
      request.stage_ = Request::Stage::kMoving;
      return flush(peers_[request.peer_]);
    case Request::Stage::kMoving:
    case Request::Stage::kDone: return;
  }
  request.cancelled_ = true;
  request.finish();
}

void Engine::swap_buffer(Request& send, const datatype::Buffer& copy) {
  send.buffer_ = copy;
  send.recalling_ = send.stage_ != Request::Stage::kQueued;
  if (send.stage_ != Request::Stage::kRtsSent) return;
  outgoing_.recall(peers_[send.peer_], send);
  flush(peers_[send.peer_]);
}

void Engine::on_cancel(Peer& peer, const wire::Cancel& cancel) {
  Message* message = rts_index_.find(peer, cancel.sender, matcher_);
  if (message == nullptr || !message->unmatched()) return;
  rts_index_.remove(*message);
  matcher_.remove(*message);
  discard(*message);
  peer.send_control(wire::Cancelled{.sender = cancel.sender});
}

void Engine::on_recall(Peer& peer, const wire::Recall& recall) {
  Message* message = rts_index_.find(peer, recall.sender, matcher_);
  if (message == nullptr) return;
  message->forget_exposed_memory();
  peer.send_control(wire::Recalled{.sender = recall.sender});
}

}  // namespace railmpi::engine
