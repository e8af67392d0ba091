#pragma once

#include <optional>

#include "fabric/inventory/inventory.hpp"

namespace railmpi::fabric {

// The ToS that RDMA CM gives a RoCE port's connections, if it can be asked. Administrators set it
// through configfs, whose folder they may remove again while the value stays.
std::optional<int> ask_default_tos(const Port& port, const Inventory& host);

}  // namespace railmpi::fabric
