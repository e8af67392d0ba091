// The TCP transport, for pairs of hosts that have no RDMA path.
#pragma once

#include <memory>

#include "transport/rails.hpp"

namespace railmpi::transport::tcp {

// How long each step of a handshake may take.
struct Patience {
  // For the peer's kernel, and for the peer itself at either end.
  Duration connect = kDefaultTunables.tcp_connect_timeout;
  Duration answer = kDefaultTunables.tcp_answer_timeout;
  // For a caller to say who it is.
  Duration hello = std::chrono::seconds(10);
};

// Listens on every address of the host, or with `loopback_only` on none that another host can
// reach. Throws if it cannot listen.
std::unique_ptr<RailProvider> open(const RailContext& context, bool loopback_only,
                                   const Patience& patience = {});

}  // namespace railmpi::transport::tcp
