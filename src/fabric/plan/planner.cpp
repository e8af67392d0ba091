#include "fabric/plan/planner.hpp"

#include <algorithm>
#include <tuple>

#include "fabric/plan/diagnosis.hpp"
#include "fabric/plan/overrides.hpp"
#include "fabric/plan/pairing.hpp"
#include "fabric/plan/service_class.hpp"
#include "fabric/plan/tcp_candidates.hpp"

namespace railmpi::fabric {
namespace {

bool may_use_tcp(const Settings& settings) { return settings.allow_tcp && !settings.require_rdma; }

std::string name_pair(std::string_view a, std::string_view b) {
  if (a == b) return fmt::format("the ranks on {}", a);
  return fmt::format("{} and {}", std::min(a, b), std::max(a, b));
}

Finding unused_because(const std::string& pair, const Problem& problem, const Settings& settings) {
  const std::string_view outcome = may_use_tcp(settings) ? "use TCP instead of RDMA"
                                   : settings.require_rdma
                                       ? "cannot use RDMA, which --require rdma demands"
                                       : "cannot use RDMA, and --transport leaves out tcp";
  Finding finding =
      to_finding(problem, may_use_tcp(settings) ? Severity::kWarning : Severity::kError);
  finding.code = kRdmaUnused;
  finding.message = fmt::format("{} {}: {}", pair, outcome, problem.message);
  return finding;
}

// Takes the best pairings whose ports are still free, and leaves the others in `pairings`.
std::vector<Pairing> take_rails(std::vector<Pairing>& pairings, std::size_t most) {
  std::vector<Pairing> rails;
  rails.reserve(most);
  std::size_t left = 0;
  for (const Pairing& pairing : pairings) {
    const bool port_taken = std::ranges::any_of(rails, [&](const Pairing& rail) {
      return rail.ends[0].port == pairing.ends[0].port || rail.ends[1].port == pairing.ends[1].port;
    });
    if (port_taken) {
      pairings[left++] = pairing;
    } else {
      rails.push_back(pairing);
    }
  }
  pairings.resize(left);
  return rails;
}

// The active rails come first.
std::vector<RdmaRail> assign_roles(const Offer& a, const Offer& b,
                                   const std::vector<Pairing>& pairings) {
  double fastest = 0;
  for (const Pairing& pairing : pairings) fastest = std::max(fastest, pairing.gbps());
  const auto is_fast = [&](const Pairing& pairing) { return pairing.gbps() >= fastest / 2; };
  // Ethernet beside InfiniBand is there for storage or for services.
  const bool infiniband_serves = std::ranges::any_of(
      pairings, [&](const Pairing& each) { return each.is_infiniband() && is_fast(each); });
  std::vector<RdmaRail> rails;
  rails.reserve(pairings.size());
  for (const bool standby : {false, true}) {
    for (const Pairing& pairing : pairings) {
      const bool is_active = is_fast(pairing) && pairing.is_infiniband() == infiniband_serves;
      if (is_active == standby) continue;
      rails.push_back(pairing.to_rail(a, b));
      rails.back().standby = standby;
    }
  }
  return rails;
}

void add_findings(PairPlan& plan, const std::vector<Problem>& problems, Severity severity) {
  for (const Problem& problem : problems) {
    // A cause with no code of its own is told only as the reason why RDMA is unused.
    if (code_of(problem.cause) == kRdmaUnused) continue;
    Finding finding = to_finding(problem, severity);
    if (std::ranges::find(plan.findings, finding) == plan.findings.end()) {
      plan.findings.push_back(std::move(finding));
    }
  }
}

// Returns the cause if there is no rail.
std::optional<Problem> plan_rdma(const Offer& a, const Offer& b, Detail detail, PairPlan& plan) {
  std::vector<Pairing> pairings = find_pairings(a, b);
  const std::vector<Pairing> rails = take_rails(pairings, a.ports.size());

  plan.rails = assign_roles(a, b, rails);
  pairings.resize(detail == Detail::kFirstChoice ? 0 : std::min(pairings.size(), kMaxSpares));
  for (const Pairing& pairing : pairings) plan.spares.push_back(pairing.to_rail(a, b));

  add_findings(plan, unknown_devices(a, b), Severity::kWarning);
  add_findings(plan, class_flaws(a, b, rails), Severity::kWarning);
  add_findings(plan, class_remarks(a, b, rails), Severity::kNote);
  add_findings(plan, flaws_of(a, b, rails), Severity::kWarning);
  add_findings(plan, idle_ports(a, b, rails), rails.empty() ? Severity::kWarning : Severity::kNote);
  if (rails.empty()) return why_no_rail(a, b);
  return std::nullopt;
}

// What a job tells the user of a pair that has no rail. `no_rdma` is empty if RDMA is not allowed.
std::optional<Finding> verdict(const Offer& of_a, const Offer& of_b,
                               const std::optional<Problem>& no_rdma, bool has_tcp,
                               const Settings& settings) {
  const Inventory& a = *of_a.host;
  const Inventory& b = *of_b.host;
  const std::string pair = name_pair(a.host, b.host);
  const bool has_ports = !a.ports.empty() || !b.ports.empty();
  const auto no_path = [&](Cause cause, const std::string& message) {
    return to_finding({cause, "", message, {{a.host}, {b.host}}}, Severity::kError);
  };
  if (!may_use_tcp(settings)) {
    if (no_rdma) return unused_because(pair, *no_rdma, settings);
    return no_path(Cause::kNoTransport, pair + " are allowed no transport that joins them");
  }
  if (!has_tcp) {
    std::string message =
        pair + " have no IP addresses that reach each other" + blame_tcp_interfaces(of_a);
    if (no_rdma && has_ports) message += ", and no RDMA path: " + no_rdma->message;
    return no_path(Cause::kNoIpPath, message);
  }
  if (no_rdma && has_ports) return unused_because(pair, *no_rdma, settings);
  return std::nullopt;
}

PairPlan plan_in_order(const Offer& a, const Offer& b, const Settings& settings, Detail detail) {
  PairPlan plan;
  for (const Offer* offer : {&a, &b}) {
    if (offer->refusal) add_findings(plan, {*offer->refusal}, Severity::kError);
  }
  if (!plan.findings.empty()) return plan;

  const auto no_rdma = settings.allow_rdma ? plan_rdma(a, b, detail, plan) : std::nullopt;
  if (may_use_tcp(settings) && (plan.rails.empty() || detail == Detail::kWithFallbacks)) {
    plan.tcp = tcp_candidates(a, b, kMaxTcpCandidates);
  }
  if (!plan.rails.empty()) return plan;
  if (auto finding = verdict(a, b, no_rdma, !plan.tcp.empty(), settings)) {
    plan.findings.insert(plan.findings.begin(), std::move(*finding));
  }
  return plan;
}

template <typename Rail>
void swap_ends(std::vector<Rail>& rails) {
  for (Rail& rail : rails) std::swap(rail.ends[0], rail.ends[1]);
}

}  // namespace

PairPlan plan_pair(const Inventory& local, const Inventory& remote, const Settings& settings) {
  return plan_pair(make_offer(local, settings), make_offer(remote, settings), settings,
                   Detail::kWithFallbacks);
}

PairPlan plan_pair(const Offer& local, const Offer& remote, const Settings& settings,
                   Detail detail) {
  // Both ends work on the hosts in one order, so they agree even where content leaves a tie.
  const auto name = [](const Offer& offer) {
    return std::tie(offer.host->host, offer.host->network_stack);
  };
  if (name(local) <= name(remote)) return plan_in_order(local, remote, settings, detail);
  PairPlan plan = plan_in_order(remote, local, settings, detail);
  swap_ends(plan.rails);
  swap_ends(plan.spares);
  swap_ends(plan.tcp);
  return plan;
}

Bytes host_inventory(Inventory inventory, const Settings& settings) {
  inventory.choices = settings.path;
  if (const std::optional<Problem> refusal = make_offer(inventory, settings).refusal) {
    fail(ErrorClass::kArg, "{}", to_line(to_finding(*refusal, Severity::kError)));
  }
  return pack(inventory);
}

Finding rdma_unused(std::string_view host_a, std::string_view host_b, std::string_view cause,
                    const Settings& settings) {
  return unused_because(name_pair(host_a, host_b), {Cause::kPathFailed, "", std::string(cause)},
                        settings);
}

}  // namespace railmpi::fabric
