#include "transport/ucx/open.hpp"

#include <set>

#include "transport/ucx/endpoint.hpp"

namespace railmpi::transport::ucx {
namespace {

using namespace std::chrono_literals;

// UCX moves only when it is called, and has one descriptor for handshakes and data alike. To watch
// that from the service thread would wake it for every message, so a timer serves a rank that
// computes.
constexpr Duration kBusyPeriod = 5ms;
constexpr Duration kQuietPeriod = 50ms;
constexpr int kMostPollsAtOnce = 64;

class UcxNetwork final : public Network {
 public:
  explicit UcxNetwork(const Context& context)
      : station_(context), timer_(context.loop, [this] { tend(); }) {
    watch(Urgency::kControl);
    timer_.start({});
  }

  Bytes card() const override { return station_.address; }

  void connect(PeerName peer, ByteView peer_card, const Rail& /*rail*/) override {
    wanted_.emplace_back(peer, Bytes(peer_card.begin(), peer_card.end()));
    timer_.start({});
  }

  bool poll() override {
    bool active = std::exchange(must_not_sleep_, false);
    active |= station_.worker.progress();
    active |= deliver_arrivals();
    for (Endpoint* reader : std::exchange(station_.readers, {})) active |= reader->finish_reads();
    return active;
  }

  void arm() override { must_not_sleep_ = !station_.worker.arm(); }

 private:
  void watch(Urgency urgency) {
    urgency_ = urgency;
    watch_.reset();
    watch_.emplace(station_.context.loop, station_.worker.descriptor(), Readiness::kReadable,
                   urgency, [this] { poll_and_arm(); });
  }

  void poll_and_arm() {
    for (int polls = 0; polls < kMostPollsAtOnce; ++polls) {
      if (!poll() && station_.worker.arm()) return;
    }
    timer_.start({});
  }

  void tend() {
    timer_.start(station_.worker.is_sending() ? kBusyPeriod : kQuietPeriod);
    drop_broken();
    for (const auto& [peer, address] : std::exchange(wanted_, {})) meet(peer, address);
    poll_and_arm();
  }

  void drop_broken() {
    for (auto entry = endpoints_.begin(); entry != endpoints_.end();) {
      const bool broke = entry->second.report_fault();
      if (broke) lost_.insert(entry->first);
      entry = broke ? endpoints_.erase(entry) : std::next(entry);
    }
  }

  Endpoint& endpoint_of(PeerName peer) {
    return endpoints_.try_emplace(peer, station_, peer).first->second;
  }

  void meet(PeerName peer, ByteView address) {
    Listener& listener = station_.context.listener;
    try {
      if (lost_.contains(peer)) fail("a connection that UCX has lost is not made again");
      if (endpoint_of(peer).is_open()) return;
      endpoint_of(peer).open(address);
    } catch (const Error& error) {
      return listener.on_connect_failed(*this, peer, fabric::TcpRail{}, error.what());
    }
    // From now on the engine polls.
    if (urgency_ == Urgency::kControl) watch(Urgency::kData);
    Endpoint& endpoint = endpoint_of(peer);
    endpoint.attach(listener.on_connected(*this, peer, endpoint));
  }

  bool deliver_arrivals() {
    arrivals_.clear();
    station_.worker.take_arrivals(arrivals_);
    for (ByteReader messages(arrivals_); !messages.rest().empty();) {
      ByteReader message(messages.get_sized());
      if (message.rest().size() < sizeof(Head)) continue;
      const auto head = message.get<Head>();
      if (head.secret != station_.context.secret || lost_.contains(head.from)) continue;
      if (head.kind == Head::Kind::kHello) meet(head.from, message.rest());
      endpoint_of(head.from).receive(head, message.rest());
    }
    return !arrivals_.empty();
  }

  Station station_;
  std::map<PeerName, Endpoint> endpoints_;
  std::set<PeerName> lost_;
  std::vector<std::pair<PeerName, Bytes>> wanted_;
  Bytes arrivals_;
  bool must_not_sleep_ = false;
  Urgency urgency_ = Urgency::kControl;
  std::optional<Watch> watch_;
  Timer timer_;
};

}  // namespace

std::unique_ptr<Network> open(const Context& context, const Settings& settings) {
  if (settings.require_rdma) {
    fail("--require rdma has no hold on UCX; set UCX_TLS=^tcp instead");
  }
  return std::make_unique<UcxNetwork>(context);
}

}  // namespace railmpi::transport::ucx
