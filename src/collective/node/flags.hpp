// One rank stores a few bytes in its shared area, and any other of the host reads them. Where
// several readers share a cache, one transfer of the line serves them all.
#pragma once

#include <array>
#include <atomic>

#include "transport/local.hpp"

namespace railmpi::collective {

// Apart by two lines, since processors fetch lines in pairs.
struct alignas(2 * kCacheLine) Flag {
  static constexpr std::size_t kLargest = kCacheLine - 8;

  // Written last.
  std::atomic<std::uint32_t> serial;
  std::uint32_t size;
  std::array<std::byte, kLargest> contents;
};

struct FlagPair {
  // They alternate, so one may be set while the last is still being read.
  std::array<Flag, 2> flags;
  // The ranks that may still read it, its owner among them. At zero it is free.
  std::atomic<std::uint32_t> readers;
};

inline std::span<FlagPair> flag_pairs_in(transport::SharedArea& area) {
  return {reinterpret_cast<FlagPair*>(area.for_collectives.data()),
          area.for_collectives.size() / sizeof(FlagPair)};
}

}  // namespace railmpi::collective
