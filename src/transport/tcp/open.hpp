// The TCP transport, for pairs of hosts that have no RDMA path.
#pragma once

#include <memory>

#include "transport/network.hpp"

namespace railmpi::transport::tcp {

// Listens on every address of the host, or with `loopback_only` on none that another host can
// reach. Throws if it cannot listen.
std::unique_ptr<Network> open(const Context& context, bool loopback_only);

}  // namespace railmpi::transport::tcp
