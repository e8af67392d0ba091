// What Capability::kSameHost promises: the ranks of a host can copy each other's memory, see
// whether the other is polling, and share some.
#pragma once

#include <atomic>

#include "transport/provider.hpp"

namespace railmpi::transport {

// Zeros at first, and touched only as they are used.
struct SharedArea {
  alignas(4 * kKiB) std::array<std::byte, 32 * kKiB> for_collectives;
  alignas(4 * kKiB) std::array<std::byte, 448 * kKiB> for_windows;
};

class LocalEndpoint : public Endpoint {
 public:
  // Single copy, between this process and an address in the peer. The kernel may refuse at any
  // time, so a caller always needs another way. Only once a frame has come from the peer.
  virtual bool can_copy() = 0;
  virtual bool copy_from(std::uint64_t address, MutableBytes into) = 0;
  virtual bool copy_to(std::uint64_t address, ByteView from) = 0;

  // A large copy goes faster with both ends at work. The receiver offers a part under a ticket, and
  // takes it back if the sender has not accepted by the time that the rest is done.
  virtual std::uint32_t make_offer() = 0;
  virtual bool withdraw_offer(std::uint32_t ticket) = 0;
  virtual bool accept_offer(std::uint32_t ticket) = 0;

  // How much of a message of `size` is sure to be taken as an eager prefix, right after its RTS.
  // With `or_none`, nothing unless a prefix could hold all of such a message.
  virtual std::size_t room_for_prefix(std::size_t size, bool or_none) = 0;
  virtual void keep_room_for_prefix(bool keep) = 0;
  // The peer has been asked for this many more bytes of fragments through the cache, or has
  // delivered them. In an exchange, the endpoint may then wait for the buffers that they bring.
  virtual void expect_fragments(std::size_t size) = 0;
  virtual void note_fragment(std::size_t size) = 0;

  // A hint: the peer is polling now, and has nothing better to do.
  virtual bool peer_is_polling() const = 0;
  // After a store to a shared area that the peer may be waiting for.
  virtual void wake_if_asleep() = 0;
  // What that looks at, for a caller that would rather look itself.
  virtual const std::atomic<bool>& is_asleep() const = 0;
  // Has the peer's frames read even while its program computes.
  virtual void wake_service_thread() = 0;
  // The peer's. It stays mapped for as long as a copy of the pointer lives.
  virtual std::shared_ptr<SharedArea> shared_area() = 0;
};

// Every rank has one, since it also carries a rank's messages to itself.
class LocalProvider : public Provider {
 public:
  // Its peers are these ranks of the job, ascending. It needs no address to reach them.
  virtual const std::vector<int>& members() const = 0;
  // After start(). The engine keeps it true while it waits, for LocalEndpoint::peer_is_polling().
  virtual std::atomic<bool>& polling_flag() = 0;
  // Whether the next poll would deliver any.
  virtual bool has_frames() = 0;
};

}  // namespace railmpi::transport
