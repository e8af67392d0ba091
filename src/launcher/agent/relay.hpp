#pragma once

#include "base/handles.hpp"

namespace railmpi::launcher {

// Starts the agents of its own host and of those that it is told, and passes messages between them
// and its parent. It returns when they have all ended, which the end of its input brings about.
void run_relay(Fd from_parent, Fd to_parent);

}  // namespace railmpi::launcher
