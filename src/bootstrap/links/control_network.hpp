// The addresses at which an mpiexec or its agents are called by TCP.
#pragma once

#include <string>
#include <vector>

#include "base/address.hpp"

namespace railmpi::bootstrap {

// Those that other hosts may reach, the shorter first.
std::vector<Address> addresses_of_this_host();

// For this process and those that it starts. `list` is as --tcp-interface takes it.
void choose_control_interfaces(const std::string& list);
// Empty if there is no list, or it leaves this host none.
std::vector<Address> chosen_control_addresses();

}  // namespace railmpi::bootstrap
