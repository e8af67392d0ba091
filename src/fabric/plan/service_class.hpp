// The class of service of a rail. It is one for both directions, so where two hosts are set up
// differently the higher value holds.
#pragma once

#include <vector>

#include "fabric/plan/pairing.hpp"

namespace railmpi::fabric {

int service_level(const Offer& a, const Offer& b);
// Unless either host was told one, the ports' default.
int traffic_class(const Offer& a, const Offer& b, const Pairing& pairing);

// Where the wire will not show what was asked for.
std::vector<Problem> class_flaws(const Offer& a, const Offer& b, const std::vector<Pairing>& rails);
// Where it will, to no effect.
std::vector<Problem> class_remarks(const Offer& a, const Offer& b,
                                   const std::vector<Pairing>& rails);

// For a rail that a job has come to use, which may be a spare that the plan said nothing of.
std::optional<Problem> priority_lost(const RdmaRail& rail);

// For a queue pair of `port` that reads back another class than it was given.
std::optional<Problem> class_ignored(std::string_view port, GidType type, ServiceClass asked,
                                     ServiceClass granted);

}  // namespace railmpi::fabric
