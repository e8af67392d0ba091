// What Capability::kMulticast promises.
#pragma once

#include "transport/provider.hpp"

namespace railmpi::transport {

// This rank's place in a multicast group, which it leaves when this is destroyed. Datagrams may be
// lost, repeated or late, and may come from anyone. It may outlive its provider, and is then out.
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

  // Says whether anything happened. Provider::arm() covers it, but Provider::poll() does not.
  virtual bool poll() = 0;
  virtual std::optional<ByteView> oldest() const = 0;
  virtual void drop_oldest() = 0;
};

}  // namespace railmpi::transport
