// Decides whether a collective access goes in two phases, and who serves which part of the file.
#pragma once

#include <optional>

#include "mpi/io/two_phase.hpp"

namespace railmpi::mpi::file {

class File;

// Whether this rank gains nothing from the others' help, whatever they have.
bool goes_alone(const File&, const DiskAccess&);

// What the ranks that do not go alone have to move.
struct Summary {
  static constexpr bool kCommutative = false;
  // Of a transfer that has data, and does not go alone.
  static Summary of(const DiskAccess&);
  void merge(const Summary& later);

  Offset start = kMaxOffset;
  Offset end = 0;
  Count size = 0;
  int ranks = 0;
  bool has_holes = false;
  // Ranks whose ranges overlap set this, and so may ranks whose ranges are out of order.
  bool interleaved = false;
  bool failed = false;
};

// Nothing if each rank should move its own data after all.
std::optional<Domains> domains_for(const File&, Direction, const Summary& all);

}  // namespace railmpi::mpi::file
