#pragma once

#include "engine/peers/peer.hpp"

namespace railmpi::engine {

// Packs a burst of small nonblocking sends to one peer into one frame, which costs the network one
// system call or one work request.
//
// A message is held back only if two have just gone to that peer with no poll since, and the
// program came with it sooner than the network took the last. The engine releases all at its next
// wait or poll, and a timer does if the program makes no call.
class Bundler : NonCopyable {
 public:
  // `on_release` is told of each peer that has had a control frame added.
  Bundler(EventLoop& loop, std::function<void(Peer&)> on_release);

  bool is_holding() const { return open_ != 0; }
  // As Engine::try_send(), to a peer that has a channel. `polls` counts the engine's.
  bool try_send(Peer& peer, const Envelope& envelope, const datatype::Buffer& data,
                std::uint32_t polls);
  void release();

 private:
  struct Bundle {
    Peer* peer = nullptr;
    std::unique_ptr<std::byte[]> memory;
    std::size_t size = 0;
    // The peer's allowance, which stays zero meanwhile so that no send overtakes the bundle.
    std::uint32_t allowance = 0;
  };

  void open(Peer& peer);
  static bool try_append(Bundle& bundle, const Envelope& envelope, const datatype::Buffer& data);

  EventLoop& loop_;
  std::function<void(Peer&)> on_release_;
  std::array<Bundle, 16> bundles_;
  std::size_t open_ = 0;
  Timer timer_;
};

}  // namespace railmpi::engine
