#include "transport/verbs/connect/quota.hpp"

#include <algorithm>

#include "transport/verbs/connect/connector.hpp"

namespace railmpi::transport::verbs {
namespace {

// An adapter caches the state of a few thousand queue pairs, and slows down past that.
constexpr std::size_t kMostByDefault = 64;
constexpr std::size_t kLockedByOne = 32 * kKiB;
// The adapter's firmware makes them one at a time for all of a host's ranks, and a rank can do
// nothing while it waits for its own. So a host makes only so many for first contacts, and the
// others at a pace that leaves the firmware half idle.
constexpr std::size_t kMostAtFirstContact = 2048;
constexpr Duration kTimeForOne = std::chrono::milliseconds(2);
// How far a rank may be ahead of that pace. A request that is declined was made in vain, so there
// is more room for answering.
constexpr int kLeadWhenAsking = 2;
constexpr int kLeadWhenAnswering = 6;

constexpr Duration kFirstPromotionDelay = std::chrono::milliseconds(100);
constexpr int kMostPromotionDoublings = 7;

}  // namespace

Quota::Quota(RailProvider& network, const RailContext& context, const Settings& settings,
             const Ports& ports, Connector& connector)
    : network_(network),
      context_(context),
      has_datagrams_(settings.connect != ConnectMethod::kCm),
      chosen_limit_(settings.max_connections),
      ports_(ports),
      connector_(connector),
      promotion_timer_(context.loop, [this] { promote_applicants(); }) {}

template <typename Visit>
void Quota::for_each_reliable(Visit&& visit) const {
  for (const std::unique_ptr<Port>& port : ports_) {
    if (port->data_path() == nullptr) continue;
    port->data_path()->for_each_connection([&](RcConnection& connection) {
      if (connection.peer && !connection.halted()) visit(*port, connection);
    });
  }
}

// Half of an adapter's queue pairs are left to other programs, and to the datagrams.
std::size_t Quota::limit() const {
  if (chosen_limit_) return *chosen_limit_;
  std::size_t most = kMostByDefault;
  for (const std::unique_ptr<Port>& port : ports_) {
    const Device& device = port->device();
    const std::size_t share = device.limits().max_qp / 2 / context_.local_ranks;
    const std::size_t for_datagrams = 2 * std::size_t{device.limits().phys_port_cnt};
    most = std::min({most, share - std::min(share, for_datagrams),
                     device.registry().memlock_limit() / 4 / kLockedByOne});
  }
  return most;
}

bool Quota::has_room() const {
  if (!applies()) return true;
  std::size_t held = 0;
  for (const std::unique_ptr<Port>& port : ports_) {
    if (port->data_path() != nullptr) held += port->data_path()->queue_pairs();
  }
  return held < limit();
}

bool Quota::is_small_job() const {
  if (!applies()) return true;
  const auto peers = static_cast<std::size_t>(*context_.network_peers);
  return peers <= limit() && peers * context_.local_ranks <= kMostAtFirstContact;
}

Service Quota::first_service() const {
  return is_small_job() && has_room() ? Service::kReliable : Service::kDatagram;
}

bool Quota::admits_reliable() {
  if (has_room()) return is_small_job() || keeps_pace(kLeadWhenAnswering);
  evict_one();
  return false;
}

bool Quota::is_ahead_of_pace(int lead) const {
  return paced_until_ >= context_.loop.now() + lead * kTimeForOne * context_.local_ranks;
}

// If so, one more is counted.
bool Quota::keeps_pace(int lead) {
  if (is_ahead_of_pace(lead)) return false;
  paced_until_ = std::max(paced_until_, context_.loop.now()) + kTimeForOne * context_.local_ranks;
  return true;
}

bool Quota::is_idle(RcConnection& connection) const {
  return connection.use.of_traffic.look(connection.traffic_count(), context_.loop.now()) >=
         context_.tunables->rdma_evict_after;
}

// A peer that has exited agrees to no eviction, and an idle queue pair never finds out by itself.
void Quota::review() {
  std::vector<RcConnection*> doubted;
  for_each_reliable([&](Port&, RcConnection& connection) {
    if (is_idle(connection) && connection.use.was_unanswered) doubted.push_back(&connection);
  });
  for (RcConnection* connection : doubted) {
    if (connection->receiver().has_peer_left()) connection->close();
  }
}

// One that takes longer to send so much would lose its queue pair again as idle.
void Quota::on_busy(UdConnection& connection) {
  UdConnection::Demand& demand = connection.demand;
  const Instant now = context_.loop.now();
  const Duration taken = now - std::exchange(demand.counted_since, now);
  if (taken > context_.tunables->rdma_evict_after || now < demand.next_try || limit() == 0) return;
  if (is_ahead_of_pace(kLeadWhenAsking)) return;
  applicants_.push_back(connection.token());
  if (!promotion_timer_.running()) promotion_timer_.start({});
}

// The mailbox has buffers of its own, and wakes its rank for every datagram.
void Quota::on_unanswered(UdConnection& connection) { network_.ping(connection); }

void Quota::promote_applicants() {
  for (const Token token : std::exchange(applicants_, {})) {
    for (const std::unique_ptr<Port>& port : ports_) {
      UdConnection* connection = port->find_datagram_connection(token);
      if (connection != nullptr && !connection->halted()) promote(*port, *connection);
    }
  }
}

void Quota::promote(Port& port, UdConnection& connection) {
  UdConnection::Demand& demand = connection.demand;
  const Instant now = context_.loop.now();
  if (now < demand.next_try || (has_room() && !keeps_pace(kLeadWhenAsking))) return;
  demand.next_try =
      now + kFirstPromotionDelay * (1 << std::min(demand.tries++, kMostPromotionDoublings));
  has_room() ? connector_.replace(port, connection) : evict_one();
}

// Only the longest idle, and one at a time: to go by recency alone would thrash under an alltoall.
void Quota::evict_one() {
  const auto is_closing_one = [](const std::unique_ptr<Port>& port) {
    return port->data_path() != nullptr && port->data_path()->has_retired();
  };
  if (connector_.is_evicting() || std::ranges::any_of(ports_, is_closing_one)) return;
  const Instant now = context_.loop.now();
  Duration longest = context_.tunables->rdma_evict_after;
  std::pair<Port*, RcConnection*> idlest{};
  for_each_reliable([&](Port& port, RcConnection& connection) {
    const Duration idle = connection.use.of_traffic.look(connection.traffic_count(), now);
    if (idle < longest) return;
    longest = idle;
    idlest = {&port, &connection};
  });
  if (idlest.second == nullptr) return;
  // If the peer declines or does not answer, another is asked next.
  idlest.second->use.of_traffic.restart();
  connector_.replace(*idlest.first, *idlest.second);
}

}  // namespace railmpi::transport::verbs
