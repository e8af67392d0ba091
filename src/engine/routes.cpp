#include "engine/routes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "fabric/planner.hpp"

namespace railmpi::engine {
namespace {

// `rdma-unused` names its own cause, which the findings beside it would only repeat.
void show(std::vector<fabric::Finding> findings, bootstrap::Bootstrap& bootstrap) {
  const auto unused = std::find_if(findings.begin(), findings.end(), [](const auto& finding) {
    return finding.code == "rdma-unused";
  });
  if (unused != findings.end()) findings = {fabric::Finding(*unused)};
  for (const fabric::Finding& finding : findings) {
    if (finding.severity == fabric::Severity::kError) fail("{}", fabric::to_line(finding));
    if (finding.severity == fabric::Severity::kWarning) bootstrap.warn(finding);
  }
}

}  // namespace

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
  const fabric::Inventory remote = fabric::decode_inventory(bootstrap_.host_card(host));
  fabric::PairPlan plan = fabric::plan_pair(*own_inventory_, remote, settings_);
  show(std::move(plan.findings), bootstrap_);

  Route route;
  route.rails.insert(route.rails.end(), plan.rails.begin(), plan.rails.end());
  route.rails.insert(route.rails.end(), plan.spares.begin(), plan.spares.end());
  route.rails.insert(route.rails.end(), plan.tcp.begin(), plan.tcp.end());
  if (route.rails.empty()) {
    fail("no transport that --transport allows leads from {} to {}",
         printable(own_inventory_->host), printable(remote.host));
  }
  return route;
}

}  // namespace railmpi::engine
