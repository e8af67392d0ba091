#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/event_loop.hpp"
#include "engine/wire.hpp"

namespace railmpi::engine {

using wire::CopyWay;

// Learns which way brings one peer's large messages across a host sooner.
//
// No rule can tell. Between cores that share a cache, two overlapping copies beat the kernel's one,
// which must pin every page. Between cores that do not, they take three times as long, unless they
// go past the caches, and a scheduler or hypervisor may turn one case into the other at any time.
class CopyChooser {
 public:
  // A longer message has left the cache anyway, and a trial would be costly.
  static constexpr std::size_t kLargest = 4 * kMiB;

  struct Load {
    std::size_t size = 0;
    // The sender has just computed the data, so they are in its cache alone.
    bool fresh = false;
    // The receiver reduces them as they come.
    bool fused = false;
  };

  CopyWay choose(Load load);
  void record(CopyWay way, Load load, Instant start, Instant end);

 private:
  static constexpr std::size_t kSizeClasses = 8;

  // Loads that are alike.
  struct Kind {
    std::array<float, 3> nanoseconds_per_byte{};
    CopyWay last_way = CopyWay::kSingle;
    std::uint8_t run = 0;
    std::uint8_t turn = 0;  // wraps, which starts the next trial
  };

  Kind& kind_of(Load load);

  std::vector<Kind> kinds_;
  Instant last_end_;
};

}  // namespace railmpi::engine
