#include "engine/routes.hpp"

#include "fabric/planner.hpp"

namespace railmpi::engine {

Routes::Routes(bootstrap::Bootstrap& bootstrap, const Settings& settings)
    : bootstrap_(bootstrap),
      settings_(settings),
      own_host_(bootstrap.host_of(static_cast<int>(bootstrap.job().self.rank))) {}

Route& Routes::to(int host) {
  const auto known = routes_.find(host);
  return known != routes_.end() ? known->second : routes_[host] = plan(host);
}

Route Routes::plan(int host) {
  // The leader's inventory rather than our own, so that both ends plan from the same facts.
  if (!own_inventory_) own_inventory_ = fabric::decode_inventory(bootstrap_.host_card(own_host_));
  return plan(*own_inventory_, fabric::decode_inventory(bootstrap_.host_card(host)));
}

Route Routes::plan(const fabric::Inventory& own, const fabric::Inventory& remote) {
  // UCX chooses its own path, so its one rail says nothing.
  if (settings_.use_ucx) return {{fabric::TcpRail{}}};
  const fabric::PairPlan plan = fabric::plan_pair(own, remote, settings_);
  for (const fabric::Finding& finding : plan.findings) {
    if (finding.severity == fabric::Severity::kError) fail("{}", fabric::to_line(finding));
    if (fabric::is_shown_by_jobs(finding)) bootstrap_.warn(finding);
  }

  Route route;
  route.rails.insert(route.rails.end(), plan.rails.begin(), plan.rails.end());
  route.rails.insert(route.rails.end(), plan.spares.begin(), plan.spares.end());
  route.rails.insert(route.rails.end(), plan.tcp.begin(), plan.tcp.end());
  return route;
}

}  // namespace railmpi::engine
