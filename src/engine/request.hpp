// One send or receive in flight.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/list.hpp"
#include "datatype/pack/buffer.hpp"
#include "engine/fusion.hpp"

namespace railmpi::engine {

// An index into the engine's table of peers.
using PeerId = std::uint32_t;
// None is used twice. At a million communicators a second, they would last for centuries.
using ContextId = std::uint64_t;
inline constexpr ContextId kLastContext = (ContextId{1} << 56) - 1;

inline constexpr int kAnySource = -1;
inline constexpr int kAnyTag = -2;

// What a receive matches on. `source` is the sender's rank within the context.
struct Envelope {
  ContextId context = 0;
  std::int32_t source = 0;
  std::int32_t tag = 0;

  bool operator==(const Envelope&) const = default;
};

enum class SendMode : std::uint8_t { kStandard, kSynchronous };

// What the receiver of a large message may want to know, in order to choose how to copy it.
struct SendHints {
  // The sender will do nothing but wait for it, and so can help.
  bool awaited = false;
  // It has only just computed the data.
  bool fresh = false;
};

// A message that waits for a receive, as a probe sees it.
struct Arrival {
  Envelope envelope;
  std::size_t size = 0;
};

// Spares work that waits for a request from polling it.
class Watcher {
 public:
  // Called from deep in the engine, perhaps on the service thread. It may only attach a task.
  virtual void on_done() = 0;

 protected:
  ~Watcher() = default;
};

// Its owner keeps it, and its buffer, in place from the start of an operation until done(). It may
// then be started again.
class Request : public ListNode<> {
 public:
  bool done() const { return stage_ == Stage::kDone; }
  bool cancelled() const { return cancelled_; }
  // After Engine::swap_buffer().
  bool needs_former_buffer() const { return recalling_ && !done(); }

  // For a request that is not done. The watcher is told once.
  void watch(Watcher& watcher) { watcher_ = &watcher; }

  // For the receives that follow, whose buffer is one of its operands. Their owner must still call
  // Fusion::finish(), since only a long message is fused.
  void fuse_with(Fusion* fusion) { fusion_ = fusion; }

  // These describe a receive that is done and was not cancelled.
  int source() const { return envelope_.source; }
  int tag() const { return envelope_.tag; }
  std::size_t sent_size() const { return sent_size_; }
  std::size_t received_size() const { return truncated() ? buffer_.size : sent_size_; }
  bool truncated() const { return sent_size_ > buffer_.size; }

 private:
  friend class Engine;
  friend class Matcher;
  friend class Outbox;
  friend class RendezvousReceiver;
  friend class RendezvousSender;
  friend struct Want;

  enum class Stage : std::uint8_t {
    kDone,
    kQueued,   // a send behind others, or waiting for room
    kRtsSent,  // a send whose receiver knows of it
    kPosted,   // a receive with no message yet
    kMoving,   // past cancelling, and waiting for the peer
  };

  [[gnu::always_inline]] void complete_with(const Envelope& envelope, ByteView payload) {
    envelope_ = envelope;
    sent_size_ = payload.size();
    buffer_.unpack(0, payload.first(received_size()));
    finish();
  }
  // The same for a short payload, unless that would take a call.
  [[gnu::always_inline]] bool try_complete_plainly(const Envelope& envelope, ByteView payload) {
    if (!buffer_.contiguous() || payload.size() > buffer_.size || watcher_ != nullptr) return false;
    envelope_ = envelope;
    sent_size_ = payload.size();
    stage_ = Stage::kDone;
    return copy_short(buffer_.base, payload.data(), payload.size());
  }
  [[gnu::always_inline]] void finish() {
    stage_ = Stage::kDone;
    if (watcher_ != nullptr) [[unlikely]] {
      std::exchange(watcher_, nullptr)->on_done();
    }
  }

  Stage stage_ = Stage::kDone;
  SendMode mode_ = SendMode::kStandard;
  bool cancelled_ = false;
  bool recalling_ = false;
  SendHints hints_;
  Envelope envelope_;
  datatype::Buffer buffer_;
  Watcher* watcher_ = nullptr;
  Fusion* fusion_ = nullptr;
  std::size_t sent_size_ = 0;
  // A receive's place in the order of posting.
  std::uint64_t order_ = 0;
  PeerId peer_ = 0;
  std::uint32_t transfer_ = 0;
};

}  // namespace railmpi::engine
