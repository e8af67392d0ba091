// The engine's start and end, and the start of a send.
#include "engine/engine.hpp"

#include <cerrno>

#include "base/system/limits.hpp"

namespace railmpi::engine {
namespace {

// A rank that only sends would never hear a Throttle, so the short path lapses this often.
constexpr std::uint32_t kSendsBetweenPolls = 256;

}  // namespace

Engine::Engine(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
               const TakeInventory& take_inventory)
    : loop_(loop),
      bootstrap_(bootstrap),
      unexpected_limit_(settings.unexpected_limit),
      idler_(loop, bootstrap.job()),
      shm_(loop),
      channels_(loop, *this),
      peers_(bootstrap, settings, shm_, channels_),
      connector_(loop, bootstrap, settings, peers_),
      incoming_(loop, shm_, !idler_.crowded()),
      outbox_(outgoing_),
      bundler_(loop, [this](Peer& peer) { flush(peer); }),
      tend_timer_(loop, [this] { tend(); }),
      health_timer_(loop, [this] { check_health(); }) {
  RankAddress address;
  if (peers_.shm_members().size() > 1) {
    address.doorbell = shm_.open_doorbell([this] { on_wake(); });
    if (settings.single_copy) transport::shm::Segment::permit_single_copy();
  }
  const Bytes host_inventory = connector_.open(take_inventory, channels_.slots(), address);
  bootstrap_.exchange(address.encode(), host_inventory);
  share_memory();

  if (const std::optional<PeerId> neighbour = connector_.check_plans()) {
    const Peer& peer = reach(*neighbour);
    wait_until([&] { return peer.channel->primary() != nullptr; });
  }
  connector_.end_start_up();
}

Engine::~Engine() {
  matcher_.for_each_message([&](Message& message) {
    matcher_.remove(message);
    messages_.free(message);
  });
}

void Engine::share_memory() {
  const std::vector<int>& members = peers_.shm_members();
  const std::size_t own = peers_.member_index(static_cast<int>(self()));
  const Secret& secret = bootstrap_.job().secret;
  if (members.size() == 1) return shm_.stand_alone();
  if (own != 0) return shm_.join(own, members.size(), secret);

  std::vector<transport::shm::Doorbell::Address> others;
  for (std::size_t member = 1; member < members.size(); ++member) {
    others.push_back(RankAddress::decode(bootstrap_.rank_address(members[member])).doorbell);
  }
  shm_.create(others, secret);
}

void Engine::stop() {
  finished_ = true;
  tend_timer_.stop();
  health_timer_.stop();
  connector_.stop();
  bootstrap_.finalize(traffic());
}

std::vector<bootstrap::Traffic> Engine::traffic() {
  std::vector<bootstrap::Traffic> rows = peers_.traffic();
  std::ranges::copy(groups().traffic(), std::back_inserter(rows));
  return rows;
}

void Engine::send(Request& request, PeerId to, const Envelope& envelope,
                  const datatype::Buffer& data, SendMode mode, SendHints hints) {
  Peer& peer = reach(to);
  // Within a host, a large message has nothing to learn from a poll. In an exchange the poll would
  // find the peer's prefix before its receive is posted.
  const bool takes_allowance = peer.channel || data.size <= peer.eager_limit;
  if (takes_allowance && peer.allowance == 0) step();

  request.stage_ = Request::Stage::kQueued;
  request.mode_ = mode;
  request.hints_ = hints;
  request.cancelled_ = false;
  request.peer_ = to;
  request.envelope_ = envelope;
  request.buffer_ = data;
  request.sent_size_ = 0;
  const bool was_clear = !peer.has_queued_frames();
  peer.sends.push_back(request);
  if (was_clear) flush(peer);

  if (!takes_allowance || peer.has_queued_frames() || peer.throttles_us) return;
  peer.allowance = peer.allowance == 0 ? kSendsBetweenPolls : peer.allowance - 1;
}

PeerId Engine::known_as(const Identity& identity) {
  const PeerId id = peers_.known_as(identity);
  if (peers_.is_external_peer(id)) or_end_job([this] { connector_.admit_external_peers(); });
  return id;
}

void Engine::end_job(const std::exception& error) {
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  bootstrap_.abort(1, lacks_memory ? explain_errno(ENOMEM) : error.what());
  __builtin_unreachable();
}

Peer& Engine::reach(PeerId id) {
  if (peers_.has_met(id)) return peers_[id];
  return or_end_job([&]() -> Peer& {
    Peer& peer = peers_.meet(id);
    if (peer.channel) {
      connector_.rails_to(peer).review();
      schedule_health_check();
    }
    return peer;
  });
}

}  // namespace railmpi::engine
