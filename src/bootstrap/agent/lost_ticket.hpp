// A wrapper such as `env -i` takes a rank's ticket away with its variables. The rank is still in
// its agent's session, though, and the agent gives the ticket again to a rank's descendants.
#pragma once

#include <sys/types.h>

#include "bootstrap/agent/protocol.hpp"

namespace railmpi::bootstrap {

AgentAddress ticket_desk_of(pid_t agent);

// Empty unless this process belongs to a rank.
std::string ask_for_lost_ticket();

}  // namespace railmpi::bootstrap
