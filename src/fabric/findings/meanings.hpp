// The catalogue's account of each cause, for the doctor and the manual. A job's one line has no
// room for it.
#pragma once

#include <vector>

#include "fabric/findings/catalogue.hpp"

namespace railmpi::fabric {

std::vector<Cause> all_causes();

// One sentence, without its full stop.
std::string_view meaning_of(Cause cause);
// That of the cause which the finding's fix mends.
std::string_view explain(const Finding& finding);

}  // namespace railmpi::fabric
