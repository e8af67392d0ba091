// The layout of shared memory: one inbox for each rank of the host. All zeros is an empty inbox.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "transport/local.hpp"
#include "transport/shm/bounce_buffers.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

inline constexpr std::size_t kPrivateRings = 8;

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
  alignas(kApart) std::atomic<std::uint32_t> rings_taken;
  // The ticket for part of a large copy that the owner offers to the sender, or zero.
  alignas(kApart) std::atomic<std::uint32_t> offer;
  alignas(kApart) std::atomic<bool> waiting;
  RingMemory<128 * kKiB> queue;
  std::array<RingMemory<128 * kKiB>, kPrivateRings> rings;
  std::array<BounceSet, kPrivateRings> bounce_buffers;
  // Larger than a core's own cache, so that a writer does not have to take lines back from the
  // reader's. That makes a long copy a fifth faster than a quarter of the size does.
  RingMemory<kMiB> bulk;
  SharedArea area;
};

}  // namespace railmpi::transport::shm
