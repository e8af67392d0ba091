#pragma once

#include <string>

#include "fabric/plan/offer.hpp"

namespace railmpi::cli {

// The offer's host as tables for a person, with why any port is unusable.
std::string inventory_text(const fabric::Offer& offer);

}  // namespace railmpi::cli
