#include "collective/agreement.hpp"

#include <algorithm>

namespace railmpi::collective {
namespace {

// Each failure makes the range of the next try eight times as wide, up to this many bits.
constexpr int kBitsPerRetry = 3;
constexpr int kWidestSpread = 30;

std::uint32_t scramble(std::uint64_t one, std::uint32_t other) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const std::uint64_t once = (one * kGoldenRatio + other) * kGoldenRatio;
  return static_cast<std::uint32_t>((once ^ once >> 32) * kGoldenRatio >> 32);
}

}  // namespace

Claim Claims::open() {
  const Claim first = next_;
  take(first);
  first_claims_.insert(first);
  return first;
}

// A second call does nothing.
void Claims::close(Claim first) {
  first_claims_.erase(first);
  // What lies below an agreement that is yet to start is below `next_` now.
  const Claim oldest = first_claims_.empty() ? next_ : *first_claims_.begin();
  recent_.erase(recent_.begin(), recent_.lower_bound(oldest));
}

bool Claims::take(Claim claim) {
  next_ = std::max(next_, claim + 1);
  return recent_.insert(claim).second;
}

void Ballot::merge(const Ballot& other) {
  highest_claim = std::max(highest_claim, other.highest_claim);
  inverse_of_lowest_claim = std::max(inverse_of_lowest_claim, other.inverse_of_lowest_claim);
  salt = std::max(salt, other.salt);
}

Agreement::Agreement(Claims& claims, std::uint32_t seed)
    : claims_(claims),
      first_claim_(claims.open()),
      claim_(first_claim_),
      salt_(scramble(first_claim_, seed)) {}

Agreement::~Agreement() { claims_.close(first_claim_); }

bool Agreement::tally(const Ballot& all) {
  if (all.highest_claim == ~all.inverse_of_lowest_claim && claim_ != 0) {
    claims_.close(first_claim_);
    return true;
  }
  if (!first_round_) first_round_ = all;
  // The numbers that a try skips are lost, so it reaches only as far as its failures call for.
  const Claim spread = Claim{1} << std::min(kBitsPerRetry * retries_, kWidestSpread);
  const Claim offset = scramble(first_round_->salt, retries_++) % spread;
  const Claim wanted = first_round_->highest_claim + offset;
  claim_ = wanted == first_claim_ || claims_.take(wanted) ? wanted : 0;
  return false;
}

}  // namespace railmpi::collective
