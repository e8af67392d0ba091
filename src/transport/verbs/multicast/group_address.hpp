// How a multicast group, and the port that joins it, are named to RDMA CM.
#pragma once

#include <span>

#include "fabric/cm/address.hpp"
#include "fabric/inventory/inventory.hpp"

namespace railmpi::transport::verbs {

struct GroupAddress {
  // Throws if the kernel has no multicast for such a rail.
  static GroupAddress of(std::uint32_t number, const fabric::RdmaEnd& end, const fabric::Port& port,
                         std::span<const fabric::Interface> interfaces);

  fabric::CmAddress own;
  fabric::CmAddress group;
};

}  // namespace railmpi::transport::verbs
