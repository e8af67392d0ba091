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
      : station_(context), timer_(context.loop, [this] { on_timer(); }) {
    watch(Urgency::kControl);
    timer_.start({});
  }

  Bytes address() const override { return station_.address; }

  void connect(PeerName peer, ByteView peer_address, const Rail& /*rail*/) override {
    wanted_.emplace_back(peer, Bytes(peer_address.begin(), peer_address.end()));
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

  void on_timer() {
    timer_.start(station_.worker.is_sending() ? kBusyPeriod : kQuietPeriod);
    drop_broken();
    for (const auto& [peer, address] : std::exchange(wanted_, {})) call(peer, address);
    poll_and_arm();
  }

  void drop_broken() {
    for (auto entry = endpoints_.begin(); entry != endpoints_.end();) {
      const bool broke = entry->second.report_fault();
      if (broke) {
        lost_.insert(entry->first);
        fail_call(entry->first, entry->second.fault());
      }
      entry = broke ? endpoints_.erase(entry) : std::next(entry);
    }
  }

  Endpoint& endpoint_of(PeerName peer) {
    return endpoints_.try_emplace(peer, station_, peer).first->second;
  }

  void call(PeerName peer, ByteView address) {
    called_.insert(peer);
    if (lost_.contains(peer)) {
      return fail_call(peer, "a connection that UCX has lost is not made again");
    }
    if (!endpoint_of(peer).is_open() && open_to(peer, address)) endpoint_of(peer).greet();
  }

  void fail_call(PeerName peer, std::string_view reason) {
    if (called_.erase(peer) == 0) return;
    station_.context.listener.on_connect_failed(*this, peer, fabric::TcpRail{}, reason);
  }

  bool open_to(PeerName peer, ByteView address) {
    try {
      if (!endpoint_of(peer).is_open()) endpoint_of(peer).open(address);
      return true;
    } catch (const Error& error) {
      fail_call(peer, error.what());
      return false;
    }
  }

  void hand_over_if_ready(PeerName peer, Endpoint& endpoint) {
    if (!endpoint.is_ready()) return;
    called_.erase(peer);
    // From now on the engine polls.
    if (urgency_ == Urgency::kControl) watch(Urgency::kData);
    endpoint.attach(station_.context.listener.on_connected(*this, peer, endpoint));
  }

  void on_hello(const Header& header, ByteReader message) {
    if (message.rest().size() < sizeof(Greeting) || lost_.contains(header.from)) return;
    const auto greeting = message.get<Greeting>();
    const Context& context = station_.context;
    const ByteView address = message.rest();
    if (header.proof != greeting.proof(context.secret, header.from, context.self, address)) return;
    if (!open_to(header.from, address)) return;
    endpoint_of(header.from).on_greeting(greeting);
    hand_over_if_ready(header.from, endpoint_of(header.from));
  }

  bool deliver_arrivals() {
    arrivals_.clear();
    station_.worker.take_arrivals(arrivals_);
    for (ByteReader messages(arrivals_); !messages.rest().empty();) {
      ByteReader message(messages.get_sized());
      if (message.rest().size() < sizeof(Header)) continue;
      const auto header = message.get<Header>();
      if (header.kind == Header::Kind::kHello) {
        on_hello(header, message);
        continue;
      }
      const auto sender = endpoints_.find(header.from);
      if (sender == endpoints_.end() || !sender->second.admits(header)) continue;
      hand_over_if_ready(header.from, sender->second);
      sender->second.receive(header, message.rest());
    }
    return !arrivals_.empty();
  }

  Station station_;
  std::map<PeerName, Endpoint> endpoints_;
  std::set<PeerName> lost_;
  // Those of whom the engine waits to hear.
  std::set<PeerName> called_;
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
