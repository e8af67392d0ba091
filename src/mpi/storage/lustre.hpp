// How Lustre is told, and asked, over which servers a file is striped. It needs no library.
#pragma once

#include <fcntl.h>

#include <cstdint>

#include "base/handles.hpp"

namespace railmpi::mpi::file {

// A file's bytes are dealt to `factor` devices in turn, `unit` at a time. Zero is unknown, or the
// default.
struct Striping {
  static constexpr int kAllDevices = -1;
  static constexpr int kMostDevices = 2000;
  // Lustre's units are multiples of this, and have 32 bits.
  static constexpr std::int64_t kLeastUnit = 1 << 16;
  static constexpr std::int64_t kLargestUnit = (std::int64_t{1} << 32) - kLeastUnit;

  std::int64_t unit = 0;
  int factor = 0;

  bool operator==(const Striping&) const = default;
};

// Lustre's O_LOV_DELAY_CREATE: a file that is created with it has no stripes until they are set.
inline constexpr int kDelayStripes = O_NOCTTY | O_ASYNC;

// If Lustre refuses them, the file gets its directory's default.
void set_striping(const Fd& created, const Striping&);
Striping striping_of(const Fd&);

}  // namespace railmpi::mpi::file
