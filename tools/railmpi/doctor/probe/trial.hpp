// One end of a test of one path, on the transport that a job would use. Each trial opens the port
// anew, so that nothing of a failed one disturbs the next.
//
// The leader connects, times small messages, and has one of the full MTU sent back. Then the
// follower reads the leader's memory, and the leader the follower's.
#pragma once

#include "base/handles.hpp"
#include "config/settings.hpp"
#include "railmpi/doctor/probe/read_meter.hpp"
#include "railmpi/doctor/protocol.hpp"

namespace railmpi::cli::doctor {

// The leader gives up after this long without a sign of progress.
inline constexpr std::chrono::seconds kSilence{5};

class Trial final : NonCopyable, transport::RailListener, transport::Receiver {
 public:
  using OnResult = std::function<void(const Measurement&)>;

  // Throws if the transport does not start.
  Trial(EventLoop& loop, Assignment assignment, fabric::Inventory inventory,
        const Settings& settings);
  ~Trial() = default;

  Bytes address() const { return network_->address(); }
  // `on_result` is called once, and must not destroy this.
  void lead(ByteView follower_address, OnResult on_result);
  // To be polled; null until there is a connection.
  transport::RailProvider* active_network() {
    return connection_ != nullptr ? network_.get() : nullptr;
  }

 private:
  enum class Kind : std::uint64_t { kSmall, kFull, kOffer };

  // Invites the peer to read, and tells it how fast its own memory was read.
  struct Offer {
    Kind kind = Kind::kOffer;
    transport::RemoteKey key;
    std::uint64_t exposed = 0;
    double gbps = 0;
  };

  Receiver& on_connected(transport::RailProvider&, PeerName,
                         transport::Connection& connection) override;
  void on_connect_failed(transport::RailProvider&, PeerName, const transport::Rail&,
                         std::string_view reason) override;
  void on_frame(transport::Connection&, ByteView frame) override;
  void on_read_done(std::uint64_t token) override;
  void on_broken(transport::Connection&, std::string_view reason) override;

  void post(ByteView start, std::size_t size);
  void send_small();
  void on_small_answer();
  void offer(double gbps);
  void take_offer(const Offer& offer);
  void done_reading(double gbps);
  void await(std::string_view what, Duration patience = kSilence);
  void conclude(std::string failure);

  EventLoop& loop_;
  Settings settings_;
  bootstrap::Job job_;
  Assignment assignment_;
  std::size_t full_size_ = 0;
  // How long the transport may wait for a path record before it begins the handshake.
  Duration path_timeout_{};
  Mapping arena_;
  Mapping memory_;
  std::unique_ptr<transport::RailProvider> network_;
  transport::Connection* connection_ = nullptr;
  std::unique_ptr<transport::Region> source_;
  std::unique_ptr<transport::Region> target_;
  std::optional<ReadMeter> meter_;

  // The leader's.
  OnResult on_result_;
  Measurement result_;
  Instant first_sent_;
  Instant last_sent_;
  std::vector<Duration> round_trips_;
  // The failure, if the silence lasts.
  std::string overdue_;
  Timer silence_;
};

}  // namespace railmpi::cli::doctor
