// What mpiexec says of itself.
#pragma once

#include "launcher/options/command_line.hpp"

namespace railmpi::launcher {

std::string help_text();

// It names the family whose options tools should use, in the words that they look for.
std::string version_text(Family family);

// The whole of docs/options.md.
std::string catalogue_text();

}  // namespace railmpi::launcher
