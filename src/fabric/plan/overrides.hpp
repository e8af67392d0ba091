// What --device, --subnet, --tcp-interface, --gid-index and --pkey admit, and what to say when they
// admit nothing.
#pragma once

#include <optional>
#include <vector>

#include "fabric/plan/offer.hpp"

namespace railmpi::fabric {

bool admits_device(const PathChoices& choices, const Port& port);
bool admits_address(const PathChoices& choices, const Address& address);
bool admits_for_tcp(const PathChoices& choices, std::string_view interface, const Address& address);
// On InfiniBand, by the GID's subnet prefix or by an IPoIB address of its port.
bool admits_gid(const PathChoices& choices, const Inventory& host, const Port& port,
                const Gid& gid);
// Membership does not count, and an empty row of the table is never admitted.
bool admits_pkey(const PathChoices& choices, int pkey);
bool admits_partitions(const PathChoices& choices, const Port& port);

// The first override that leaves the host nothing, with what it could have named instead.
std::optional<Problem> unmet_override(const Offer& offer, bool rdma_allowed);

// What to add to the news that TCP has no way from this host. Empty without --tcp-interface.
std::string blame_tcp_interfaces(const Offer& offer);

// Names in --device that neither host has, though each has another of the list.
std::vector<Problem> unknown_devices(const Offer& a, const Offer& b);

}  // namespace railmpi::fabric
