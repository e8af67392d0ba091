// Puts into words why two hosts have no RDMA rail, and what is amiss with those they have.
#pragma once

#include <vector>

#include "fabric/findings/catalogue.hpp"
#include "fabric/plan/offer.hpp"
#include "fabric/plan/pairing.hpp"

namespace railmpi::fabric {

// The one thing to put right first, for offers that have no pairing.
Problem why_no_rail(const Offer& a, const Offer& b);

// The ports that take no part in `rails` for a reason that can be put right.
std::vector<Problem> idle_ports(const Offer& a, const Offer& b, const std::vector<Pairing>& rails);

std::vector<Problem> flaws_of(const Offer& a, const Offer& b, const std::vector<Pairing>& rails);

}  // namespace railmpi::fabric
