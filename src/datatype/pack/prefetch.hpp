// The processor's own prefetching stops at each page, and is late for lines in another core.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "base/system/spin.hpp"
#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

// How far ahead of a copy to fetch on each side.
class Lookahead {
 public:
  // For steps of no set length.
  Lookahead() = default;
  explicit Lookahead(const Axis& steps) : to_(along(steps.to)), from_(along(steps.from)) {}

  // Short steps would ask for each line many times, and a short row for lines that are not its own.
  static bool pays(const Axis& steps) {
    return steps.count > 2 * kSteps &&
           std::max(std::abs(steps.to), std::abs(steps.from)) >= kShortestStep;
  }

  [[gnu::always_inline]] void fetch(const std::byte* to, const std::byte* from) const {
    claim_line(displaced(to, to_));
    __builtin_prefetch(displaced(from, from_));
  }

 private:
  static constexpr Count kSteps = 16;
  static constexpr Displacement kBytes = 2048;
  static constexpr Displacement kShortestStep = 48;

  static Displacement along(Displacement step) {
    if (std::abs(step) <= kBytes / kSteps) return step < 0 ? -kBytes : kBytes;
    // Two runs may be so far apart that this wraps, which does a prefetch no harm.
    return static_cast<Displacement>(static_cast<std::uint64_t>(step) * kSteps);
  }

  Displacement to_ = kBytes;
  Displacement from_ = kBytes;
};

}  // namespace railmpi::datatype
