// Frames between the ranks of one host, and from a rank to itself.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "base/event_loop.hpp"
#include "base/handles.hpp"
#include "transport/shm/peer_memory.hpp"
#include "transport/shm/reader.hpp"
#include "transport/shm/sender.hpp"

namespace railmpi::transport::shm {

// The ranks that share memory are its members, numbered from zero. Member 0 makes the memory. It
// is in no file system, so it needs no room in /dev/shm and goes with its last user.
class Segment : NonCopyable {
 public:
  explicit Segment(EventLoop& loop) : loop_(loop) {}

  // Returns what member 0 needs to know of this one. `on_wake` is for
  // Sender::wake_service_thread().
  SocketName open_doorbell(std::function<void()> on_wake = [] {});

  // One of these three comes before anything below.
  void stand_alone();
  void create(std::span<const SocketName> other_members, const Secret& secret);
  void join(std::size_t member, std::size_t members, const Secret& secret);

  Sender sender_to(std::size_t member);
  PeerMemory memory_of(std::size_t member) { return PeerMemory(inbox(member)); }

  // Looks at a bounded number of cache lines, however many members there are.
  [[gnu::always_inline]] bool has_frames() const {
    const std::size_t in_use = readers_in_use();
    // By pairs, since to test the bound costs half as much as to look at a ring.
#pragma GCC unroll 8
    for (std::size_t i = 0; i < readers_.size(); i += 2) {
      if (i >= in_use) break;
      if (readers_[i].ready() || readers_[i + 1].ready()) return true;
    }
    return false;
  }

  // Calls `deliver(member, frame)`, which returns whether it wants more from that ring now.
  template <typename Deliver>
  [[gnu::always_inline]] void drain(Deliver&& deliver) {
    for (std::size_t i = std::min(readers_in_use(), readers_.size()); i-- != 0;) {
      if (readers_[i].ready()) readers_[i].drain(bounce_buffers_, deliver);
    }
  }

  std::shared_ptr<SharedArea> area_of(std::size_t member) { return {memory_, &inbox(member).area}; }
  // For Sender::reader_is_waiting().
  std::atomic<bool>& waiting_flag() { return own_->waiting; }

  // Asks senders to ring the doorbell, and says how long it is safe to sleep.
  Duration arm();

  // See LocalEndpoint::make_offer().
  std::uint32_t make_offer();
  bool withdraw_offer(std::uint32_t ticket) { return memory_of(self_).accept_offer(ticket); }

 private:
  Inbox& inbox(std::size_t member) { return reinterpret_cast<Inbox*>(memory_->data())[member]; }
  // It may be too high, since senders race for the last ring.
  std::size_t readers_in_use() const {
    return kSharedRings + own_->rings_taken.load(std::memory_order_relaxed);
  }
  void move_in(Mapping memory, std::size_t member);

  // The bulk ring and the queue, and then the private rings in the order in which they are taken.
  static constexpr std::size_t kSharedRings = 2;
  std::array<Reader, kSharedRings + kPrivateRings> readers_;
  static_assert((kSharedRings + kPrivateRings) % 2 == 0);
  Inbox* own_ = nullptr;
  EventLoop& loop_;
  std::shared_ptr<Mapping> memory_;
  BounceBuffers bounce_buffers_;
  std::size_t self_ = 0;
  std::uint64_t proof_ = 0;
  std::uint32_t last_ticket_ = 0;
  std::optional<FileReceiver> receiver_;
  std::optional<Doorbell> doorbell_;
  std::optional<Watch> doorbell_watch_;
  // Apart from the doorbell, so that the waking of a sleeper wakes no second thread.
  std::optional<Doorbell> service_bell_;
  std::optional<Watch> service_bell_watch_;
};

}  // namespace railmpi::transport::shm
