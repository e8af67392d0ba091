// What a peer was sent, for the report.
#pragma once

#include <list>
#include <vector>

#include "transport/provider.hpp"

namespace railmpi::engine {

struct Counts {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
};

// What went by one device. It outlives the links that add to it.
struct Tally {
  std::string_view transport;
  transport::PathLabel path;
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;
  std::uint64_t outages = 0;
  std::uint64_t replays = 0;
};

// Shares a peer's counts out among the devices. The short path counts only for the peer, so its
// messages are booked to the primary link when that changes.
class Tallies {
 public:
  explicit Tallies(const Counts& sent) : sent_(sent) {}

  Tally& of(std::string_view transport, const transport::PathLabel& path);
  void set_primary(Tally& tally) { primary_ = &tally; }
  void book_to_primary();
  // These bytes of the peer's count go to a tally by another way.
  void leave_out(std::size_t bytes) { booked_.bytes += bytes; }

  std::vector<Tally> all() const;

 private:
  const Counts& sent_;
  Counts booked_;
  std::list<Tally> tallies_;
  // Of the latest primary, even if that is lost.
  Tally* primary_ = nullptr;
};

}  // namespace railmpi::engine
