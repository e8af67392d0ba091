#pragma once

#include <cstdint>

#include "base/event_loop.hpp"

namespace railmpi::sim {

// SplitMix64. Unlike the standard distributions, it gives the same numbers with every compiler.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool percent(unsigned chance) { return below(100) < chance; }
  Duration between(Duration least, Duration most) {
    return least + Duration(below((most - least).count() + 1));
  }

 private:
  std::uint64_t state_;
};

}  // namespace railmpi::sim
