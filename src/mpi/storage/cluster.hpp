// Finds the runs of a file that lie near enough to each other to be moved together.
#pragma once

#include <span>
#include <vector>

#include "datatype/pack/runs.hpp"

namespace railmpi::mpi::file {

using datatype::Count;
using datatype::Run;
using datatype::Series;

// Runs that ascend.
struct Cluster {
  std::vector<Series> series;
  // From the first byte to the last.
  Run range;
  Count runs = 0;
  Count size = 0;
};

class Clusters {
 public:
  // In a cluster of several runs, each ends at most `step` after the one before, and the range is
  // at most `widest`.
  Clusters(std::vector<Series> series, Count step, Count widest)
      : all_(std::move(series)), step_(step), widest_(widest) {}

  // Null after the last. It lasts until the next call.
  const Cluster* next();

 private:
  bool joins(const Run&) const;

  std::vector<Series> all_;
  Count step_;
  Count widest_;
  std::size_t index_ = 0;
  Cluster cluster_;
};

}  // namespace railmpi::mpi::file
