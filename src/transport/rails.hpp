// What Capability::kRails promises: connections, each on a rail that the planner chose, which carry
// frames in order until they break. The engine builds a peer's endpoint from them, and so sequence
// numbers, replay, credits and the choice of rail are its business.
#pragma once

#include <variant>

#include "fabric/rail.hpp"
#include "transport/accessor.hpp"
#include "transport/multicast.hpp"
#include "transport/provider.hpp"

namespace railmpi::transport {

// The last frames that were posted on a connection.
struct Tail {
  std::size_t frames = 0;
  std::size_t bytes = 0;
};

// A frame of at most this size is copied by post(), and may lie anywhere.
inline constexpr std::size_t kBareFrameSize = 16;
// The largest frame of any RDMA connection. One outside RailContext::frame_arena costs a copy.
inline constexpr std::size_t kRdmaFrameSize = 8 * kKiB + kHeaderRoom;
// The largest frame of any connection.
inline constexpr std::size_t kLargestFrameSize = 64 * kKiB + kHeaderRoom;
// No window of unacknowledged frames is larger, bare ones aside.
inline constexpr std::size_t kLargestWindow = 512;

using Rail = std::variant<fabric::RdmaRail, fabric::TcpRail>;

// The transport whose provider serves it.
inline std::string_view transport_of(const Rail& rail) {
  return std::holds_alternative<fabric::RdmaRail>(rail) ? "rdma" : "tcp";
}

class Connection;

// The engine's end of a connection. These calls come only from RailProvider::poll() or an event
// loop callback, never from within a call on a Connection, and may call any Connection.
class Receiver {
 public:
  // `frame` is valid during the call, at any alignment.
  virtual void on_frame(Connection& from, ByteView frame) = 0;
  virtual void on_read_done(std::uint64_t token) = 0;
  // The last call for this connection, which the provider destroys afterwards. Its reads never
  // finish and write no more memory, and its frames are no longer looked at.
  virtual void on_broken(Connection& connection, std::string_view reason) = 0;
  // The connection has begun, or ceased, to hold bytes that only polls can move on. This alone may
  // come from within a call on the Connection, and must make none.
  virtual void on_backlog(bool /*has_backlog*/) {}
  // What was posted has gone unconfirmed for a while, which may only mean that it is long or that
  // the peer is slow; or that has ended. See RailProvider::watch().
  virtual void on_silence(bool /*is_silent*/) {}
  // See RailProvider::ping().
  virtual void on_pong() {}
  // Asked now and then of an idle connection whose peer has not answered. The first call may only
  // begin to find out.
  virtual bool has_peer_left() { return false; }

 protected:
  ~Receiver() = default;
};

// Owned by its provider. A failure is never thrown: it arrives later as Receiver::on_broken().
class Connection : public RemoteAccess {
 public:
  virtual std::size_t max_frame_size() const = 0;
  virtual PathLabel label() const = 0;
  // Equal at both ends and never zero. No other connection between the two ranks has it.
  virtual std::uint64_t epoch() const = 0;
  virtual bool is_on(const Rail& rail) const = 0;
  // It is made of datagrams, so it cannot read, and only the peer's process answers for it.
  virtual bool is_datagram() const { return false; }

  // Sends a frame with no further call needed, but for Receiver::on_backlog(). Unless it is bare,
  // the frame stays in place until the peer has seen it. False when there is no room until after
  // another poll().
  virtual bool post(ByteView frame) = 0;

  // Null unless it can write, and is not broken.
  virtual std::shared_ptr<Accessor> accessor() { return {}; }

  // Breaks it, as a fault would.
  virtual void close() = 0;
  // One of datagrams would have had a share of so many bytes, if it were of a faster kind.
  virtual void note_demand(std::size_t /*bytes*/) {}
  // One of datagrams breaks when it has been silent for Tunables::rdma_patience(). That time starts
  // again.
  virtual void excuse_silence() {}
  // During Receiver::on_broken(): whether the peer's host is known to have every frame that was
  // posted, but for these.
  virtual bool has_delivered_all_but(const Tail& /*tail*/) const { return false; }
  // Likewise: how many of the first bytes of an unfinished read are known to be in place.
  virtual std::size_t bytes_placed_by(std::uint64_t /*token*/) const { return 0; }
};

class RailProvider;

// What an attempt to connect has heard from the peer's host.
enum class Reach : std::uint8_t {
  kNothing,
  kPathAwaited,  // nothing, since the way there is still being looked up
  kHostWaits,    // it has taken the call, which the peer itself has yet to answer
  kHostRefuses,  // nobody listens there
};

// Told how connections come about. The same rules hold as for a Receiver.
class RailListener {
 public:
  // A connection is ready, whichever end asked for it; this precedes its first frame. When both
  // ends ask at once there may be one connection or two. A provider may also replace a connection
  // with one of another kind on the same rail, and then closes the old one after this call.
  virtual Receiver& on_connected(RailProvider& network, PeerName peer, Connection& connection) = 0;
  virtual void on_connect_failed(RailProvider& network, PeerName peer, const Rail& rail,
                                 std::string_view reason) = 0;

 protected:
  ~RailListener() = default;
};

struct RailContext {
  EventLoop& loop;
  RailListener& listener;
  PeerName self;
  // Handshakes prove it, and never send it.
  Secret secret;
  // Page-aligned and untouched until used. It outlives the provider.
  MutableBytes frame_arena;
  // How many hosts may be connecting at the same time.
  int hosts = 1;
  const Tunables* tunables = &kDefaultTunables;
  // The ranks that share this host's adapters.
  int local_ranks = 1;
  // How many ranks this one could need a connection to. Without it, every connection is of the
  // fastest kind, however many there are.
  std::optional<int> network_peers{};
  // For what the user should know though no connection fails.
  std::function<void(const fabric::Finding&)> warn = [](const fabric::Finding&) {};
  const PairSecrets* pair_secrets = nullptr;

  const Secret& secret_for(PeerName peer) const {
    return transport::secret_for(peer, pair_secrets, secret);
  }
};

// Handshakes run on kControl watches and timers, so a rank that computes still answers them.
class RailProvider : public Provider {
 public:
  // It is polled from its first connection on. A fault may change its address().
  bool start(const AddressOf& /*address_of*/) final { return false; }
  Endpoint& endpoint_to(PeerName /*peer*/, ByteView /*peer_address*/) final {
    fail(ErrorClass::kIntern, "a provider of rails was asked for an endpoint");
  }

  // Ends, later and in bounded time, with on_connected() or on_connect_failed() for this peer. The
  // engine has one attempt per peer under way, or on RDMA one per rail, and never repeats a rail
  // that is connected.
  virtual void connect(PeerName peer, ByteView peer_address, const Rail& rail) = 0;

  // Of the attempt that is under way, or during on_connect_failed() of the one that failed.
  virtual Reach reach_of(PeerName /*peer*/) const { return Reach::kNothing; }
  // Has that attempt fail now, unless the peer's host has taken the call.
  virtual void hurry(PeerName /*peer*/) {}
  // Asks for Receiver::on_silence(), which a connection of datagrams gives unasked.
  virtual void watch(Connection& /*connection*/) {}
  // Has the peer's process answer on the connection's rail, past all that is queued. That ends with
  // Receiver::on_pong(), or is lost.
  virtual void ping(Connection& /*connection*/) {}
  // With kMulticast. Starts to join a group at this end of the rail. Throws, naming the cause, if
  // it cannot. Groups with different numbers may share an address.
  virtual std::unique_ptr<Group> join(const Rail& /*rail*/, std::uint32_t /*number*/) { return {}; }

  // What is wrong now with this host's end of the rail, as far as the host can tell.
  virtual std::optional<fabric::Problem> diagnose(const Rail& /*rail*/) const { return {}; }
};

}  // namespace railmpi::transport
