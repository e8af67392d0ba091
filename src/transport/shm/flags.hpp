// A notice board: one rank posts a few bytes, and any other of the host reads them. Where several
// readers share a cache, one transfer of the line serves them all.
#pragma once

#include <array>
#include <atomic>

#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

inline constexpr std::size_t kFlagPairsPerRank = 64;

struct alignas(kApart) Flag {
  static constexpr std::size_t kLargest = kCacheLine - 8;

  // Written last.
  std::atomic<std::uint32_t> serial;
  std::uint32_t size;
  std::array<std::byte, kLargest> contents;
};

struct FlagPair {
  // They take turns, so one may be posted while the last is still being read.
  std::array<Flag, 2> flags;
  // The ranks that may still read it, its owner among them. At zero it is free.
  std::atomic<std::uint32_t> readers;
};

}  // namespace railmpi::transport::shm
