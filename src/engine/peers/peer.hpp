#pragma once

#include <bitset>
#include <cstdint>
#include <list>
#include <memory>
#include <new>

#include "bootstrap/bootstrap.hpp"
#include "engine/protocol/copy_chooser.hpp"
#include "engine/rails/channel.hpp"
#include "engine/wire.hpp"
#include "transport/shm/peer_memory.hpp"
#include "transport/shm/sender.hpp"

namespace railmpi::engine {

static_assert(sizeof(wire::Eager) + kLongestShortCopy <= sizeof transport::shm::Cell::frame);

// A process that this one has talked to. Others cost one pointer.
class Peer : public ListNode<> {
 public:
  // Room for a frame, or null for now. commit() must follow at once.
  [[gnu::always_inline]] std::byte* reserve(std::size_t size) {
    return channel ? channel->reserve(size) : link.reserve(size);
  }
  [[gnu::always_inline]] void commit(std::size_t size) {
    if (channel) {
      channel->commit();
    } else {
      link.commit(size);
    }
  }

  bool try_send_eager(Envelope envelope, const datatype::Buffer& data);

  // The same, if nothing must go first. The smallest messages make no call before they have left.
  [[gnu::always_inline]] bool try_send_short(const Envelope& envelope,
                                             const datatype::Buffer& data) {
    if (allowance == 0) [[unlikely]] {
      return false;
    }
    if (data.contiguous() && data.size <= kLongestShortCopy) [[likely]] {
      const auto build = [&](std::byte * frame) __attribute__((always_inline)) {
        // In place: a copy would wait for the stores that had just put its fields together.
        new (frame) wire::Eager(envelope);
        copy_short(frame + sizeof(wire::Eager), data.base, data.size);
      };
      const std::size_t size = sizeof(wire::Eager) + data.size;
      if (channel ? channel->try_send_small(size, build) : link.try_send_small(size, build))
          [[likely]] {
        --allowance;
        count_message(data.size);
        return true;
      }
    }
    if (data.size > eager_limit) return false;
    --allowance;
    return try_send_eager(envelope, datatype::Buffer(data));
  }

  // For the next fragment within a host.
  static constexpr std::size_t kLargestOnBounceBuffer =
      transport::shm::BounceBuffer::kCapacity - kCacheLine;
  // Enough to keep the sender busy until the receiver's answer is there.
  static constexpr std::size_t kMostPrefixBounceBuffers = 4;
  // Some are kept for the next prefix: in an exchange, a rank that ran out would stay so.
  bool uses_bounce_buffer(CopyWay way) const {
    return way != CopyWay::kPastCache &&
           link.bounce_buffers() > (wants_prefixes.any() ? kMostPrefixBounceBuffers : 0);
  }

  bool try_send_fragment(const wire::Fragment& header, const datatype::Buffer& data,
                         std::size_t size, CopyWay way);
  bool try_send_control(ByteView frame);

  // Sends a protocol frame, or keeps it for the Outbox, which must then be told.
  void send_or_queue(ByteView frame);
  template <Plain Frame>
  void send_control(const Frame& frame) {
    send_or_queue(bytes_of(frame));
  }

  bool has_queued_frames() const {
    return !controls.empty() || !sends.empty() || !cts_queue.empty();
  }

  void fit_to_frames_of(std::size_t frame_size) {
    eager_limit = fragment_size = static_cast<std::uint32_t>(frame_size - wire::kHeaderRoom);
  }

  void count_message(std::size_t size) {
    bytes_sent += size;
    ++messages_sent;
  }

  // How many more messages may take the short path. It is zero while anything must go first.
  std::uint32_t allowance = 0;
  std::uint32_t eager_limit = 0;
  // Less what a channel has entered in its links' tallies itself.
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_sent = 0;

  // A peer has a channel, or else the next seven.
  std::unique_ptr<Channel> channel;
  transport::shm::Sender link;
  transport::shm::PeerMemory memory;
  CopyChooser copies;
  // Bytes that it has been asked to pipeline, which bring bounce buffers with them.
  std::size_t awaited_on_bounce_buffers = 0;
  // The last wire::WantPrefix, from it and to it.
  std::bitset<wire::kLoadClasses> wants_prefixes;
  std::bitset<wire::kLoadClasses> brings_prefixes;
  // The transfer that its next prefix is for, unless that is to be dropped.
  std::optional<wire::TransferId> prefix_for;

  PeerId id = 0;
  std::uint32_t fragment_size = 0;

  // It asked us to announce every message; we asked it to.
  bool throttles_us = false;
  bool throttled = false;
  std::size_t unexpected_bytes = 0;

  // What waits for room, most urgent first.
  std::list<Bytes> controls;
  List<Request> sends;
  std::list<wire::Cts> cts_queue;

  // The Bundler's.
  struct Burst {
    std::uint32_t polls = 0;
    std::uint8_t length = 0;
    std::optional<std::uint8_t> bundle;
    // Another send by then belongs to it.
    Instant until;
  } burst;
};

}  // namespace railmpi::engine
