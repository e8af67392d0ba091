#pragma once

#include "base/identity.hpp"

namespace railmpi::engine {

// A process as every other knows it. A PeerId, by contrast, means nothing outside its own process.
struct Identity {
  PeerName name;
  // Among the hosts of its own job.
  int host = 0;

  auto operator<=>(const Identity&) const = default;
};

}  // namespace railmpi::engine
