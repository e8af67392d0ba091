// The stream of frames to and from one peer across a network, whichever connections carry it.
//
// Every frame has a sequence number and stays in its slot until the peer acknowledges it. An
// acknowledgement is also the credit for another frame, and rides on a reply when there is one.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/list.hpp"
#include "engine/slot_pool.hpp"
#include "transport/network.hpp"

namespace railmpi::engine {

class Channel;
class Peer;

class ChannelEvents {
 public:
  virtual void on_frame(Peer& peer, transport::Connection& from, ByteView frame) = 0;
  virtual void on_read_done(std::uint64_t token) = 0;
  virtual void on_connected(Peer& peer) = 0;
  virtual void on_broken(Peer& peer, std::string_view reason) = 0;
  // A connection would not take a frame, so Channels::retry() must be called until it has.
  virtual void on_stalled() = 0;

 protected:
  ~ChannelEvents() = default;
};

struct Stalled;
struct Unasked;

// What the channels of a rank share.
class Channels : Pinned {
 public:
  explicit Channels(ChannelEvents& events) : events_(events) {}

  MutableBytes arena() const { return slots_.arena(); }
  bool stalled() const { return !stalled_.empty(); }
  bool retry();

 private:
  friend class Channel;

  void recall_slots();

  ChannelEvents& events_;
  SlotPool slots_;
  List<Channel, Stalled> stalled_;
  // Those that sent frames since they last asked for an acknowledgement.
  List<Channel, Unasked> unasked_;
};

class Channel final : public transport::Receiver,
                      public ListNode<Stalled>,
                      public ListNode<Unasked> {
 public:
  Channel(Channels& shared, Peer& peer) : shared_(shared), peer_(peer) {}

  // Room for a frame, or null until the peer acknowledges others. commit() must follow at once.
  // Frames wait in their slots until there is a connection.
  [[gnu::always_inline]] std::byte* reserve(std::size_t size) {
    if (built_ - acknowledged_ == transport::kWindow) [[unlikely]] {
      return nullptr;
    }
    Slot* slot = shared_.slots_.take(sizeof(Header) + size, holdings_);
    if (slot == nullptr) [[unlikely]] {
      shared_.recall_slots();
      return nullptr;
    }
    (oldest_ == nullptr ? oldest_ : newest_->next) = slot;
    newest_ = slot;
    return slot->frame() + sizeof(Header);
  }

  void commit();

  // Frames leave by this connection. They may arrive by any.
  void attach(transport::Connection& connection);
  transport::Connection* connection() const { return connection_; }

  void on_frame(transport::Connection& from, ByteView frame) override;
  void on_read_done(std::uint64_t token) override { shared_.events_.on_read_done(token); }
  void on_broken(transport::Connection& connection, std::string_view reason) override;

  // Says whether the peer has acknowledged every frame, and asks it to if not.
  bool settle();
  // Gives back the slots of frames for a peer that has gone, with its connection.
  void discard();

  bool broken() const { return broken_; }

 private:
  friend class Channels;

  // Alone it is a bare frame, which has no number: `sequence` then says whether to answer.
  struct Header {
    std::uint32_t sequence;
    std::uint32_t acknowledged;
  };

  // A receiver with nothing to say acknowledges after this much.
  static bool earns_acknowledgement(std::uint32_t frames, std::size_t bytes) {
    return frames >= transport::kWindow / 4 || bytes >= 128 * kKiB;
  }

  std::uint32_t acknowledge();
  void release_until(std::uint32_t acknowledged);
  bool post_waiting();
  void flush();

  Channels& shared_;
  Peer& peer_;
  transport::Connection* connection_ = nullptr;

  // The frames that are not acknowledged, linked from oldest to newest.
  Slot* oldest_ = nullptr;
  Slot* newest_ = nullptr;
  Slot* first_unposted_ = nullptr;
  SlotPool::Holdings holdings_{};
  std::size_t held_bytes_ = 0;
  std::uint32_t built_ = 0;
  std::uint32_t acknowledged_ = 0;

  std::uint32_t received_ = 0;
  std::uint32_t reported_ = 0;
  std::size_t unreported_bytes_ = 0;

  bool owes_answer_ = false;
  bool wants_answer_ = false;
  bool broken_ = false;
};

}  // namespace railmpi::engine
