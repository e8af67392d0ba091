// The RDMA transport, on libibverbs.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "fabric/inventory/inventory.hpp"
#include "transport/rails.hpp"

namespace railmpi::transport::verbs {

// Opens this host's active, accessible ports. Throws, naming the cause, if none of them works.
std::unique_ptr<Network> open(const Context& context, const fabric::Inventory& inventory,
                              const Settings& settings);

// How large Context::frame_arena may be, for it to leave room under the memlock limit.
std::size_t arena_allowance(const fabric::Inventory& inventory, const Settings& settings);

// Why the rank that published `endpoint_address` cannot use `end`, a port of its host; nothing if
// it can. Network::connect() fails at once for such a rail, with the same reason.
std::optional<std::string> port_problem(ByteView endpoint_address, const fabric::RdmaEnd& end);

}  // namespace railmpi::transport::verbs
