// Other launchers' variables, which the table's rows give a meaning.
#pragma once

#include "launcher/options/request.hpp"

namespace railmpi::launcher {

// Applies those among `assignments`, each NAME=VALUE, to the current segment. Of two with one name
// the later counts.
void apply_variables(Request& request, std::span<const std::string> assignments);

// Says which parameters of --mca neither mpiexec nor the ranks act on. Throws if the ranks would.
void review_mca_parameters(Request& request);

}  // namespace railmpi::launcher
