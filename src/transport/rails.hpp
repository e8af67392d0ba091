// What the engine asks of a transport between hosts: connections that carry frames in order and
// read remote memory. Sequence numbers, credits and the choice of path are the engine's.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/bytes.hpp"
#include "base/event_loop.hpp"
#include "base/identity.hpp"
#include "fabric/findings/catalogue.hpp"
#include "fabric/rail.hpp"

namespace railmpi::transport {

// Covers the handshakes and every frame's layout. Peers that differ refuse each other.
inline constexpr std::uint16_t kWireVersion = 5;

// The last frames that were posted on a connection.
struct Tail {
  std::size_t frames = 0;
  std::size_t bytes = 0;
};

// A frame of at most this size is copied by post(), and may lie anywhere.
inline constexpr std::size_t kBareFrameSize = 16;
// The largest frame of any RDMA connection. Such frames lie in Context::frame_arena.
inline constexpr std::size_t kRdmaFrameSize = 8 * kKiB + 64;
// The largest frame of any connection.
inline constexpr std::size_t kLargestFrameSize = 64 * kKiB + 64;
// The most frames, bare ones aside, that the engine sends to a peer ahead of its acknowledgement.
inline constexpr std::size_t kMostUnacknowledged = 128;

using Rail = std::variant<fabric::RdmaRail, fabric::TcpRail>;

// Tells the peer how to read a Region. Only the transport knows what the numbers mean.
struct RemoteKey {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

// Memory that a connection may use directly for as long as this lives. It may outlive the
// connection, but not the network.
class Region : NonCopyable {
 public:
  virtual ~Region() = default;
  virtual RemoteKey key() const = 0;
};

enum class Access {
  kSource,  // the peer reads it; it may be read-only memory
  kTarget,  // our reads land in it
};

class Connection;

// The engine's end of a connection. These calls come only from Network::poll() or an event loop
// callback, never from within a call on a Connection, and may call any Connection.
class Receiver {
 public:
  // `frame` is valid during the call, at any alignment.
  virtual void on_frame(Connection& from, ByteView frame) = 0;
  virtual void on_read_done(std::uint64_t token) = 0;
  // The last call for this connection, which the network destroys afterwards. Its reads never
  // finish and write no more memory, and its frames are no longer looked at.
  virtual void on_broken(Connection& connection, std::string_view reason) = 0;

 protected:
  ~Receiver() = default;
};

struct PathLabel {
  std::string device;  // "mlx5_0:1", "eth0"
  std::string kind;    // "RoCE v2", "InfiniBand", "IPv6"
  // On RDMA, as the queue pair has it; and how that falls short of the rail's, if it does.
  std::optional<fabric::ServiceClass> service{};
  std::optional<fabric::Problem> flaw{};
};

// Owned by its network. A failure is never thrown: it arrives later as Receiver::on_broken().
class Connection : NonCopyable {
 public:
  virtual ~Connection() = default;

  virtual std::size_t max_frame_size() const = 0;
  virtual PathLabel label() const = 0;
  // Equal at both ends and never zero. No other connection between the two ranks has it.
  virtual std::uint64_t epoch() const = 0;
  virtual bool is_on(const Rail& rail) const = 0;

  // Sends a frame with no further call needed. Unless it is bare, the frame stays in place until
  // the peer has seen it. False when there is no room until after another poll().
  virtual bool post(ByteView frame) = 0;

  // Null when the memory cannot be used directly: the engine then copies it through frames.
  virtual std::unique_ptr<Region> expose(MutableBytes memory, Access access) = 0;
  // Fills `into`, which is not empty and lies in `target`, from the start of the peer's region.
  // Takes any size and any number of reads; each ends with Receiver::on_read_done(token).
  virtual void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) = 0;
  // Whether a read may start within a region, by adding to RemoteKey::address.
  virtual bool splits_reads() const { return false; }

  // Breaks it, as a fault would.
  virtual void close() = 0;
  // During Receiver::on_broken(): whether the peer's host is known to have every frame that was
  // posted, but for these.
  virtual bool has_delivered_all_but(const Tail& /*tail*/) const { return false; }
};

// This rank's place in a multicast group, which it leaves when this is destroyed. Datagrams may be
// lost, repeated or late, and may come from anyone. It may outlive its network, and is then out.
class Group : NonCopyable {
 public:
  enum class State : std::uint8_t { kJoining, kJoined, kOut };

  virtual ~Group() = default;

  // Joining ends in bounded time, from the event loop.
  virtual State state() const = 0;
  // Why it is out. The calls below then do nothing.
  virtual std::string failure() const = 0;
  virtual PathLabel label() const = 0;
  virtual std::size_t datagram_size() const = 0;
  // How many datagrams may be sent at once. It can hold twice as many that have arrived.
  virtual std::size_t burst() const = 0;

  // Only while it is not sending.
  virtual void stage(ByteView header, ByteView payload) = 0;
  virtual void send_staged() = 0;
  virtual bool is_sending() const = 0;

  // Says whether anything happened. Network::arm() covers it, but Network::poll() does not.
  virtual bool poll() = 0;
  virtual std::optional<ByteView> oldest() const = 0;
  virtual void drop_oldest() = 0;
};

class Network;

// What an attempt to connect has heard from the peer's host.
enum class Reach : std::uint8_t {
  kNothing,
  kHostWaits,    // it has taken the call, which the peer itself has yet to answer
  kHostRefuses,  // nobody listens there
};

// Told how connections come about. The same rules hold as for a Receiver.
class Listener {
 public:
  // A connection is ready, whichever end asked for it; this precedes its first frame. When both
  // ends ask at once there may be one connection or two.
  virtual Receiver& on_connected(Network& network, PeerName peer, Connection& connection) = 0;
  virtual void on_connect_failed(Network& network, PeerName peer, const Rail& rail,
                                 std::string_view reason) = 0;

 protected:
  ~Listener() = default;
};

struct Context {
  EventLoop& loop;
  Listener& listener;
  PeerName self;
  // Handshakes prove it, and never send it.
  Secret secret;
  // Page-aligned and untouched until used. It outlives the network.
  MutableBytes frame_arena;
  // How many hosts may be connecting at the same time.
  int hosts = 1;
  // For what the user should know though no connection fails.
  std::function<void(const fabric::Finding&)> warn = [](const fabric::Finding&) {};
};

// Handshakes run on kControl watches and timers, so a rank that computes still answers them.
class Network : NonCopyable {
 public:
  virtual ~Network() = default;

  // What a peer needs in order to connect to this rank. A few bytes, which a fault may change.
  virtual Bytes address() const = 0;

  // Ends, later and in bounded time, with on_connected() or on_connect_failed() for this peer. The
  // engine has one attempt per peer under way, or on RDMA one per rail, and never repeats a rail
  // that is connected.
  virtual void connect(PeerName peer, ByteView peer_address, const Rail& rail) = 0;

  // Of the attempt that is under way, or during on_connect_failed() of the one that failed.
  virtual Reach reach_of(PeerName /*peer*/) const { return Reach::kNothing; }
  // Has that attempt fail now, unless the peer's host has taken the call.
  virtual void hurry(PeerName /*peer*/) {}
  // It has left for good, and has no connection.
  virtual void forget(PeerName /*peer*/) {}

  // Starts to join a group at this end of the rail. Throws, naming the cause, if it cannot. Groups
  // with different numbers may share an address.
  virtual std::unique_ptr<Group> join(const Rail& /*rail*/, std::uint32_t /*number*/) {
    fail("its transport has no multicast");
  }

  // The library's own mappings keep their pages until it says otherwise, so their registrations
  // can be kept with no watch on the address space.
  virtual void set_stable(ByteView /*memory*/, bool /*stable*/) {}

  // Delivers what has arrived, and says whether anything happened. The engine polls a network
  // only once it has a connection.
  virtual bool poll() = 0;
  // Makes the next arrival, or room to post, wake EventLoop::dispatch(). The engine polls once more
  // before it sleeps.
  virtual void arm() = 0;

  // Looks for faults that raise no event. Called about twice a second, before a poll.
  virtual void check_health() {}
  // What is wrong now with this host's end of the rail, as far as the host can tell.
  virtual std::optional<fabric::Problem> diagnose(const Rail& /*rail*/) const { return {}; }
};

}  // namespace railmpi::transport
