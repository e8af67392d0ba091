// What the engine does when a peer's links change, and the health check that finds silent faults.
#include "engine/engine.hpp"

namespace railmpi::engine {
namespace {

// A send that is done for the program may yet fail, and only a poll shows that. Watching for it
// would cost the short path a system call, so the networks are polled this often regardless.
constexpr Duration kHealthInterval = std::chrono::milliseconds(500);
// Enough to empty the ports' receive queues, and reach a failure behind them.
constexpr int kPollsPerHealthCheck = 64;

}  // namespace

void Engine::on_links_changed(Peer& peer) {
  if (finished_) return;
  schedule_health_check();
  incoming_.read_on(peer);
  flush(peer);
}

void Engine::on_link_lost(Peer& peer, Link& link, std::string_view reason) {
  if (finished_) return;
  // First, so that no piece names the link when the stripes change.
  incoming_.on_link_lost(peer, link);
  connector_.on_link_lost(peer, link, reason);
  flush(peer);
}

void Engine::on_recovered(Peer& peer) { connector_.rails_to(peer).review(); }

void Engine::on_stripes_wanted(Peer& peer) {
  if (peer.channel->may_stripe) connector_.rails_to(peer).review_soon();
}

void Engine::schedule_health_check() {
  if (!health_timer_.running() && !finished_) health_timer_.start(kHealthInterval);
}

void Engine::check_health() {
  connector_.check_health();
  bool active = false;
  // NOLINTNEXTLINE(modernize-loop-convert): a poll may connect another network
  for (std::size_t i = 0; i < connector_.active().size(); ++i) {
    for (int polls = 0; polls < kPollsPerHealthCheck && connector_.active()[i]->poll(); ++polls) {
      active = true;
    }
  }
  channels_.catch_up();
  forget_past_external_peers();
  if (sleepers_ != 0 && active) lock_->wake_sleepers();
  schedule_health_check();
}

}  // namespace railmpi::engine
