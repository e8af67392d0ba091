// The layout of shared memory: one inbox for each rank of the host, and then the shuttles. All
// zeros is an empty inbox.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "transport/local.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/queue.hpp"

namespace railmpi::transport::shm {

// Enough for the 26 neighbours of a box in three dimensions.
inline constexpr std::size_t kPrivateRings = 31;

// The bounce buffers that a rank starts with.
struct BounceSet {
  using Mask = std::uint32_t;
  static constexpr Mask kAll = UINT32_MAX;
  static constexpr std::uint32_t kCount = 32;

  // Those that other ranks have sent home.
  alignas(kApart) std::atomic<Mask> returned;
  alignas(kApart) std::array<std::array<std::byte, kMaxFrameSize>, kCount> buffers;
};

// The owner writes this before its first frame and its first sleep.
struct Owner {
  Doorbell::Address doorbell;
  Doorbell::Address service_bell;
  pid_t process;
  // Finding `proof` at `proof_address` shows that `process` means the same here, which it does
  // not across PID namespaces.
  std::uint64_t proof_address;
  std::uint64_t proof;
};

struct Inbox {
  Owner owner;
  std::atomic<bool> asleep;
  // For each private ring, one more than the member that has taken it. The last stays zero.
  alignas(kApart) std::array<std::atomic<std::uint16_t>, kPrivateRings + 1> writers;
  alignas(kApart) Offers offers;
  Queue queue;
  std::array<RingMemory<128 * kKiB>, kPrivateRings> rings;
  BounceSet bounce_set;
  SharedArea area;
};

}  // namespace railmpi::transport::shm
