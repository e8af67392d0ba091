#include "railmpi/doctor/probe/trial.hpp"

#include <algorithm>

#include "config/transport_names.hpp"

namespace railmpi::cli::doctor {
namespace {

constexpr PeerName kLeader{1, 0};
constexpr PeerName kFollower{1, 1};
// More than the largest MTU, and than one packet of any Ethernet.
constexpr std::size_t kArenaSize = 16 * kKiB;
constexpr std::size_t kFewestRoundTrips = 9;
constexpr std::size_t kMostRoundTrips = 1000;
constexpr std::chrono::milliseconds kTimeForRoundTrips{50};

}  // namespace

Trial::Trial(EventLoop& loop, Assignment assignment, fabric::Inventory inventory,
             const Settings& settings)
    : loop_(loop),
      settings_(settings),
      assignment_(std::move(assignment)),
      arena_(Mapping::anonymous(kArenaSize)),
      memory_(Mapping::anonymous(2 * ReadMeter::kSize)),
      silence_(loop, [this] { conclude(overdue_); }) {
  // The doctor leaves nothing on a host, and a cached path could hide a fault.
  settings_.path_cache.clear();
  job_.self = assignment_.leads ? kLeader : kFollower;
  job_.may_meet_other_hosts = true;
  transport::RailContext context{loop, *this, job_.self, assignment_.secret, arena_.bytes()};
  context.tunables = &settings_.tunables;
  context.warn = [this](const fabric::Finding& finding) { result_.findings.push_back(finding); };
  full_size_ = kArenaSize;
  if (const auto* rail = std::get_if<fabric::RdmaRail>(&assignment_.rail)) {
    std::erase_if(inventory.ports, [&own = rail->ends[0]](const fabric::Port& port) {
      return port.device != own.device || port.number != own.port;
    });
    full_size_ = std::min<std::size_t>(rail->mtu, kArenaSize);
    if (rail->ends[0].gid_type == fabric::GidType::kIb) path_timeout_ = settings.path_timeout;
  }
  const transport::ProviderType& type =
      *transport::provider_types()[transport_number(transport::transport_of(assignment_.rail))];
  const transport::Setup setup{
      .loop = loop, .settings = settings_, .job = job_, .inventory = &inventory, .rails = &context};
  network_.reset(static_cast<transport::RailProvider*>(type.open(setup).release()));
  if (!network_) fail("no RDMA port is both active and accessible");
}

void Trial::lead(ByteView follower_address, OnResult on_result) {
  on_result_ = std::move(on_result);
  await("answer to a handshake", path_timeout_ + kSilence);
  network_->connect(kFollower, follower_address, assignment_.rail);
}

transport::Receiver& Trial::on_connected(transport::RailProvider& /*network*/, PeerName /*peer*/,
                                         transport::Connection& connection) {
  connection_ = &connection;
  if (on_result_) {
    first_sent_ = loop_.now();
    await("answer to a small message");
    send_small();
  }
  return *this;
}

void Trial::on_connect_failed(transport::RailProvider& /*network*/, PeerName /*peer*/,
                              const transport::Rail& /*rail*/, std::string_view reason) {
  conclude(std::string(reason));
}

void Trial::on_broken(transport::Connection& /*connection*/, std::string_view reason) {
  connection_ = nullptr;
  meter_.reset();
  conclude(std::string(reason));
}

// The ends take turns, so there is always room, and the last frame has been seen.
void Trial::post(ByteView start, std::size_t size) {
  std::ranges::copy(start, arena_.data());
  if (!connection_->post(arena_.bytes().first(size))) conclude("the send queue stays full");
}

void Trial::send_small() {
  last_sent_ = loop_.now();
  post(bytes_of(Kind::kSmall), sizeof(Kind));
}

void Trial::on_frame(transport::Connection& /*from*/, ByteView frame) {
  if (connection_ == nullptr || (assignment_.leads && !on_result_)) return;
  const auto kind = ByteReader(frame).get<Kind>();
  if (kind == Kind::kOffer) {
    take_offer(ByteReader(frame).get<Offer>());
  } else if (!assignment_.leads) {
    post(bytes_of(kind), std::min(frame.size(), kArenaSize));
  } else if (kind == Kind::kSmall) {
    on_small_answer();
  } else if (assignment_.with_bandwidth) {
    result_.full_packet_passed = true;
    await("end to the peer's reads");
    offer(0);
  } else {
    conclude("");
  }
}

void Trial::on_small_answer() {
  const Instant now = loop_.now();
  round_trips_.push_back(now - last_sent_);
  const std::size_t count = round_trips_.size();
  if (count < kFewestRoundTrips) await("answer to a small message");
  if (count < kFewestRoundTrips ||
      (count < kMostRoundTrips && now - first_sent_ < kTimeForRoundTrips)) {
    return send_small();
  }
  std::ranges::sort(round_trips_);
  result_.latency = round_trips_[count / 2] / 2;
  await(fmt::format("answer to a message of {} bytes", full_size_));
  post(bytes_of(Kind::kFull), full_size_);
}

void Trial::offer(double gbps) {
  const MutableBytes memory = memory_.bytes().first(ReadMeter::kSize);
  std::ranges::fill(memory, std::byte{1});
  source_ = connection_->expose(memory, transport::Access::kSource);
  const Offer offer{.key = source_ ? source_->key() : transport::RemoteKey(),
                    .exposed = source_ ? memory.size() : 0,
                    .gbps = gbps};
  post(bytes_of(offer), sizeof offer);
}

void Trial::take_offer(const Offer& offer) {
  result_.gbps[0] = offer.gbps;
  const MutableBytes memory = memory_.bytes().last(ReadMeter::kSize);
  target_ = connection_->expose(memory, transport::Access::kTarget);
  if (!target_ || offer.exposed != memory.size()) return done_reading(0);
  await("end to the reads");
  meter_.emplace(loop_, *connection_, offer.key, memory, *target_);
}

void Trial::on_read_done(std::uint64_t /*token*/) {
  if (!meter_) return;
  if (const std::optional<double> gbps = meter_->on_read_done()) done_reading(*gbps);
}

void Trial::done_reading(double gbps) {
  if (!assignment_.leads) return offer(gbps);
  result_.gbps[1] = gbps;
  conclude("");
}

void Trial::await(std::string_view what, Duration patience) {
  if (!on_result_) return;
  overdue_ = fmt::format("no {} in {:g} s", what, std::chrono::duration<double>(patience).count());
  silence_.start(patience);
}

void Trial::conclude(std::string failure) {
  if (!on_result_) return;
  silence_.stop();
  result_.failure = std::move(failure);
  std::exchange(on_result_, {})(result_);
}

}  // namespace railmpi::cli::doctor
