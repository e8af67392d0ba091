// Which paths two hosts use. A pure function, so that both ends agree without talking.
#pragma once

#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "fabric/findings/catalogue.hpp"
#include "fabric/findings/finding.hpp"
#include "fabric/inventory/inventory.hpp"
#include "fabric/plan/offer.hpp"
#include "fabric/rail.hpp"

namespace railmpi::fabric {

// Each path that fails costs a job a time-out, so the lists of alternatives are short.
inline constexpr std::size_t kMaxSpares = 16;
inline constexpr std::size_t kMaxTcpCandidates = 8;

// Each list is best first, and holds only what the settings allow. ends[0] is `local`'s.
struct PairPlan {
  // No port is in two of them.
  std::vector<RdmaRail> rails;
  // The other pairings, for when the rails fail.
  std::vector<RdmaRail> spares;
  // Candidates, tried in turn when there is no RDMA path.
  std::vector<TcpRail> tcp;
  // A plan with no path has an error, and no other has. Errors and kRdmaUnused come first.
  std::vector<Finding> findings;
};

// `local` and `remote` may be one host: its ranks then pair a port with itself, or use loopback.
PairPlan plan_pair(const Inventory& local, const Inventory& remote, const Settings& settings);

enum class Detail {
  kFirstChoice,  // no spares, and TCP only if there is no rail
  kWithFallbacks,
};

// For many pairs, so that each host's offer is made once.
PairPlan plan_pair(const Offer& local, const Offer& remote, const Settings& settings,
                   Detail detail);

// This host's inventory as its peers need it. Throws if the host cannot obey an override.
Bytes host_inventory(Inventory inventory, const Settings& settings);

// The finding for a pair that has to give up RDMA for a `cause` that no inventory shows, such as a
// handshake that went unanswered. It is an error if the settings leave the pair no TCP.
Finding rdma_unused(std::string_view host_a, std::string_view host_b, std::string_view cause,
                    const Settings& settings);

}  // namespace railmpi::fabric
