// The layout of a job, for a user who asked to see it.
#pragma once

#include "launcher/hosts/layout.hpp"

namespace railmpi::launcher {

std::string display_text(const Displays& displays, const Layout& layout);

}  // namespace railmpi::launcher
