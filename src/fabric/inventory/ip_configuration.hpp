// Interfaces, addresses and routes, as the kernel tells them over netlink.
#pragma once

#include <map>
#include <vector>

#include "fabric/inventory/inventory.hpp"

namespace railmpi::fabric {

struct IpConfiguration {
  std::map<int, Interface> interfaces;  // by the kernel's index
  // From every table, since hosts with several rails route by source address.
  std::vector<IpRoute> routes;
};

IpConfiguration read_ip_configuration();

struct IpoibNeighbour {
  int interface_index = 0;
  Address address;
  Address gid;
};

// Those that the kernel has resolved.
std::vector<IpoibNeighbour> read_ipoib_neighbours();

}  // namespace railmpi::fabric
