// The TCP transport, for pairs of hosts that have no RDMA path.
#pragma once

#include <memory>

#include "transport/rails.hpp"

namespace railmpi::transport::tcp {

// How long each step of a handshake may take.
struct Patience {
  // For the peer's kernel. Long enough to send a lost SYN three more times.
  Duration connect = std::chrono::seconds(8);
  // For the peer itself, at either end, which may be swapped out or one of many on its core.
  Duration answer = std::chrono::seconds(120);
  // For a caller to say who it is.
  Duration hello = std::chrono::seconds(10);
};

// Listens on every address of the host, or with `loopback_only` on none that another host can
// reach. Throws if it cannot listen.
std::unique_ptr<Network> open(const Context& context, bool loopback_only,
                              const Patience& patience = {});

}  // namespace railmpi::transport::tcp
