#pragma once

#include <algorithm>
#include <bit>

namespace railmpi::collective {

// The order of a reduction, for any number of ranks: the first few pair up, each pair or other rank
// takes a corner of a hypercube, and the corners merge along one dimension after another.
class Hypercube {
 public:
  explicit Hypercube(int ranks)
      : corners_(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))),
        pairs_(ranks - corners_) {}

  int corners() const { return corners_; }
  bool is_paired(int rank) const { return rank < 2 * pairs_; }
  int corner_of(int rank) const { return is_paired(rank) ? rank / 2 : rank - pairs_; }
  int first_rank_at(int corner) const { return corner + std::min(corner, pairs_); }

  // For several ranks that are reduced together: where the right operand of their last merge
  // starts.
  int middle_of(int first, int end) const {
    const int lowest = corner_of(first);
    const int highest = corner_of(end - 1);
    return lowest == highest ? first + 1 : first_rank_at((lowest + highest + 1) / 2);
  }

 private:
  int corners_;
  int pairs_;
};

}  // namespace railmpi::collective
