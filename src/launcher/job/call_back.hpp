// How an agent is reached through a command that gives it no input or output.
//
// A process of ours stands in for ssh: it listens, and runs the command with its address as an
// argument. The agent calls back, both prove that they are the same user's, as for a link between
// two mpiexec commands, and the stand-in then joins its own input and output to the connection.
#pragma once

#include <span>

#include "launcher/job/agent_process.hpp"

namespace railmpi::launcher {

inline constexpr const char* kAwaitCallArgument = "--railmpi-await-call";
// Between the role's argument and the address.
inline constexpr const char* kCallBackArgument = "--railmpi-call-back";

// The stand-in. It adds the address to `command`, and returns its own exit status.
int await_call(std::span<const std::string> command);
// The agent's side.
Fd call_back(std::string_view address);
// To close a socket that has unread bytes resets it, and the last words would be lost.
void hang_up(const Fd& socket);

}  // namespace railmpi::launcher
