// From IP addresses to GIDs, by what the kernel has learnt over IPoIB.
#pragma once

#include "fabric/inventory/ip_configuration.hpp"

namespace railmpi::fabric::paths {

struct IpoibWay {
  Address source_ip;
  Address sgid;
  Address dgid;
  std::uint16_t pkey = 0;
};

// Nothing unless `destination` is a neighbour on an IPoIB interface that has `source`, or has any
// address of that family if there is no `source`.
std::optional<IpoibWay> find_ipoib_way(const IpConfiguration& configuration,
                                       std::span<const IpoibNeighbour> neighbours,
                                       const std::optional<Address>& source,
                                       const Address& destination);

}  // namespace railmpi::fabric::paths
