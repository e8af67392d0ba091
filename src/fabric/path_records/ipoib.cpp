#include "fabric/path_records/ipoib.hpp"

namespace railmpi::fabric::paths {

std::optional<IpoibWay> find_ipoib_way(const IpConfiguration& configuration,
                                       std::span<const IpoibNeighbour> neighbours,
                                       const std::optional<Address>& source,
                                       const Address& destination) {
  std::optional<IpoibWay> way;
  for (const IpoibNeighbour& neighbour : neighbours) {
    if (neighbour.address != destination) continue;
    const auto found = configuration.interfaces.find(neighbour.interface_index);
    if (found == configuration.interfaces.end()) continue;
    const Interface& interface = found->second;
    if (!interface.gid || !interface.pkey) continue;
    for (const Cidr& own : interface.addresses) {
      if (source ? own.address != *source : own.address.is_ipv4() != destination.is_ipv4())
        continue;
      way = {own.address, *interface.gid, neighbour.gid, *interface.pkey};
      if (own.contains(destination)) return way;
    }
  }
  return way;
}

}  // namespace railmpi::fabric::paths
