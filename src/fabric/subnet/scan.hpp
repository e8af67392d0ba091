#pragma once

#include "fabric/subnet/local_port.hpp"
#include "fabric/subnet/subnet.hpp"

namespace railmpi::fabric {

// Walks the subnet that `port` is on, and changes nothing in it. Throws OutOfReach.
Subnet scan_subnet(const LocalPort& port);

}  // namespace railmpi::fabric
