// Which paths two hosts use. A pure function, so that both ends agree without talking.
#pragma once

#include <vector>

#include "base/settings.hpp"
#include "fabric/finding.hpp"
#include "fabric/inventory.hpp"
#include "fabric/rail.hpp"

namespace railmpi::fabric {

// Each list is best first, and holds only what the settings allow. ends[0] is `local`'s.
struct PairPlan {
  // No port is in two of them.
  std::vector<RdmaRail> rails;
  // The other pairings, for when the rails fail.
  std::vector<RdmaRail> spares;
  // Candidates, tried in turn when there is no RDMA path.
  std::vector<TcpRail> tcp;
  std::vector<Finding> findings;
};

// `local` and `remote` may be one host: its ranks then pair a port with itself, or use loopback.
PairPlan plan_pair(const Inventory& local, const Inventory& remote, const Settings& settings);

}  // namespace railmpi::fabric
