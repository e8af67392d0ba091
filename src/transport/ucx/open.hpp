// The UCX transport, for hardware that UCX drives better. UCX chooses the devices and the
// protocols.
#pragma once

#include <memory>

#include "config/settings.hpp"
#include "transport/rails.hpp"

namespace railmpi::transport::ucx {

// Loads libucp, or throws. The network ignores the rails that it is given.
std::unique_ptr<Network> open(const Context& context, const Settings& settings);

}  // namespace railmpi::transport::ucx
