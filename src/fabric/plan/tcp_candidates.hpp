#pragma once

#include <vector>

#include "fabric/plan/offer.hpp"
#include "fabric/rail.hpp"

namespace railmpi::fabric {

// The pairs of addresses over which two hosts may reach each other: best first, at most `limit`.
std::vector<TcpRail> tcp_candidates(const Offer& a, const Offer& b, std::size_t limit);

}  // namespace railmpi::fabric
