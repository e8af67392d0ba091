// How the members of a new communicator find a number that none of them has ever used.
//
// Each member claims its next unused number, and they compare. If the claims differ, all try for
// the highest, and compare again. Other agreements may be under way in the same processes, and may
// have got there first. Each then tries places of its own above that, so none waits for another.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "base/non_copyable.hpp"

namespace railmpi::collective {

using Claim = std::uint64_t;

// What one process has claimed. An agreement never tries below its first claim, so older claims
// than the oldest agreement's are forgotten.
class Claims {
 public:
  // `first` is above zero.
  explicit Claims(Claim first) : next_(first) {}

 private:
  friend class Agreement;

  Claim open();
  void close(Claim first);
  bool take(Claim);

  Claim next_;
  std::set<Claim> recent_;
  std::set<Claim> first_claims_;
};

// What members compare in a round. Merging takes the maximum of each field.
struct Ballot {
  Claim highest_claim = 0;
  Claim inverse_of_lowest_claim = 0;
  std::uint64_t salt = 0;

  void merge(const Ballot&);
};

// One member's side.
class Agreement : NonCopyable {
 public:
  // `seed` should differ between processes.
  Agreement(Claims&, std::uint32_t seed);
  ~Agreement();

  Ballot ballot() const { return {claim_, ~claim_, salt_}; }
  // Takes the merger of all members' ballots. Says whether that was the last round.
  bool tally(const Ballot& all);
  // Before the first round and after the last, nothing else in this process has it.
  Claim claim() const { return claim_; }

 private:
  Claims& claims_;
  Claim first_claim_;
  // Zero if the last try failed.
  Claim claim_;
  std::uint64_t salt_;
  std::optional<Ballot> first_round_;
  int retries_ = 0;
};

}  // namespace railmpi::collective
