#include "mpi/storage/cluster.hpp"

#include <algorithm>

namespace railmpi::mpi::file {

const Cluster* Clusters::next() {
  if (index_ == all_.size()) return nullptr;
  auto& [series, range, runs, size] = cluster_;
  series.clear();
  range = {all_[index_].start, 0};
  runs = size = 0;
  do {
    Series& rest = all_[index_];
    Series& taken = series.emplace_back(rest.start, rest.size, 1, rest.stride);
    if (rest.stride >= rest.size && rest.stride <= step_) {
      const Count room = range.start + widest_ - rest[0].end();
      taken.count = std::clamp<Count>(room / rest.stride + 1, 1, rest.count);
    }
    range.size = taken.back().end() - range.start;
    runs += taken.count;
    size += taken.count * taken.size;
    rest.count -= taken.count;
    if (rest.count == 0) {
      ++index_;
    } else {
      rest.start += taken.count * rest.stride;
    }
  } while (index_ < all_.size() && series.front().size <= step_ && joins(all_[index_][0]));
  return &cluster_;
}

bool Clusters::joins(const Run& run) const {
  const Run& range = cluster_.range;
  return run.start >= range.end() && run.end() - range.end() <= step_ &&
         run.end() - range.start <= widest_;
}

}  // namespace railmpi::mpi::file
