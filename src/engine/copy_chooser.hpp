#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/event_loop.hpp"

namespace railmpi::engine {

enum class CopyWay : std::uint8_t { kSingle, kPipelined };

// Learns which way brings one peer's large messages across a host sooner.
//
// No rule can tell. Between cores that share a cache, two overlapping copies beat the kernel's one,
// which must pin every page. Between cores that do not, they take three times as long, and a
// scheduler or hypervisor may turn one case into the other at any time.
class CopyChooser {
 public:
  // A longer message has left the cache anyway, and a trial would be costly.
  static constexpr std::size_t kLargest = 4 * kMiB;

  CopyWay choose(std::size_t size);
  void record(CopyWay way, std::size_t size, Instant start, Instant end);

 private:
  struct SizeClass {
    std::array<float, 2> nanoseconds_per_byte{};
    std::uint8_t turn = 0;  // wraps, which starts the next trial
  };

  SizeClass& class_of(std::size_t size);

  std::array<SizeClass, 8> classes_;
  Instant last_end_;
};

}  // namespace railmpi::engine
