#pragma once

#include <cstdint>

#include "transport/shm/inbox.hpp"

namespace railmpi::transport::shm {

// Single copy: the kernel moves bytes between this process and another of the host. It may refuse
// at any time, so a caller always needs another way.
class PeerMemory {
 public:
  PeerMemory() = default;
  explicit PeerMemory(Inbox& inbox) : inbox_(&inbox), state_(State::kUntried) {}

  // Only once a frame has come from the peer.
  bool usable();
  bool read(std::uint64_t from, MutableBytes into);
  bool write(ByteView from, std::uint64_t into);

 private:
  enum class State : std::uint8_t { kRefused, kUntried, kWorking };

  template <typename Call>
  bool copy(Call call, MutableBytes local, std::uint64_t remote);

  Inbox* inbox_ = nullptr;
  State state_ = State::kRefused;
};

}  // namespace railmpi::transport::shm
