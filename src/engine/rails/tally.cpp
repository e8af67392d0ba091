#include "engine/rails/tally.hpp"

#include <algorithm>

namespace railmpi::engine {

Tally& Tallies::of(std::string_view transport, const transport::PathLabel& path) {
  const auto known = std::ranges::find_if(tallies_, [&](const Tally& tally) {
    return tally.path.device == path.device && tally.path.kind == path.kind &&
           tally.path.service == path.service;
  });
  return known != tallies_.end() ? *known : tallies_.emplace_back(Tally{transport, path});
}

void Tallies::book_to_primary() {
  primary_->bytes += sent_.bytes - booked_.bytes;
  primary_->messages += sent_.messages - booked_.messages;
  booked_ = sent_;
}

std::vector<Tally> Tallies::all() const {
  std::vector<Tally> tallies;
  for (const Tally& tally : tallies_) {
    tallies.push_back(tally);
    if (&tally != primary_) continue;
    tallies.back().bytes += sent_.bytes - booked_.bytes;
    tallies.back().messages += sent_.messages - booked_.messages;
  }
  return tallies;
}

}  // namespace railmpi::engine
