#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "fabric/inventory.hpp"
#include "transport/network.hpp"

namespace railmpi::engine {

// The rails from this host to another, best first: RDMA, then TCP.
struct Route {
  std::vector<transport::Rail> rails;
  // The rail that last answered. Other ranks of that host need not wait for those before it.
  std::size_t proven = 0;
};

// Plans the route to a host when it is first needed, and shows what the planner found.
class Routes {
 public:
  Routes(bootstrap::Bootstrap& bootstrap, const Settings& settings);

  int own_host() const { return own_host_; }
  // Throws if there is no rail that the settings allow.
  Route& to(int host);
  // The same checks, without keeping the route.
  void check(int host) { plan(host); }
  // For a peer of another job, with which this rank has swapped inventories.
  Route plan(const fabric::Inventory& own, const fabric::Inventory& remote);

 private:
  Route plan(int host);

  bootstrap::Bootstrap& bootstrap_;
  const Settings& settings_;
  int own_host_;
  std::optional<fabric::Inventory> own_inventory_;
  std::map<int, Route> routes_;
};

}  // namespace railmpi::engine
