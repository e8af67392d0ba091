#include "railmpi/inventory/plan.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fabric/plan/planner.hpp"
#include "railmpi/findings.hpp"

namespace railmpi::cli {
namespace {

using fabric::Finding;
using fabric::PairPlan;
using HostNames = std::array<std::string_view, 2>;

constexpr Option kFromOption{"--from", "HOST", "Plan only the pairs that HOST is in."};

fabric::Inventory load_inventory(const std::string& path, const Settings& settings) {
  const std::string contents = read_text_file(path, "inventory", fabric::kMaxInventorySize);
  fabric::Inventory host;
  try {
    host = fabric::decode_inventory(text_bytes(contents));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  if (!host.choices) return host;
  // As in a job: flags and variables beat the host's own config files, and ours do not reach it.
  Settings there;
  there.path = *host.choices;
  for (const SettingChoice& choice : settings.choices) {
    if (choice.layer >= SettingChoice::Layer::kVariable) there.choose(choice);
  }
  host.choices = there.path;
  return host;
}

std::vector<fabric::Inventory> load_inventories(const Invocation& given) {
  if (given.operands.empty())
    fail("name an inventory for each host, as `railmpi info --json` writes it");
  std::vector<fabric::Inventory> hosts;
  std::map<std::string, std::string_view> paths;
  for (const std::string& path : given.operands) {
    const std::string& name = hosts.emplace_back(load_inventory(path, given.settings)).host;
    if (const auto [first, is_new] = paths.try_emplace(name, path); !is_new) {
      fail("{} and {} both describe the host {}", first->second, path, in_quotes(name));
    }
  }
  return hosts;
}

// Each once, as grave as it is for any pair, and the gravest first.
class FindingSet {
 public:
  void add(const Finding& finding) {
    const auto [entry, is_new] = places_.try_emplace(finding.code + finding.message, all_.size());
    if (is_new) all_.push_back(finding);
    fabric::Severity& severity = all_[entry->second].severity;
    severity = std::max(severity, finding.severity);
  }

  std::vector<Finding> take() && {
    std::ranges::stable_sort(all_, std::greater{}, &Finding::severity);
    return std::move(all_);
  }

 private:
  std::map<std::string, std::size_t> places_;
  std::vector<Finding> all_;
};

std::string_view role_of(const fabric::RdmaRail& rail) {
  return rail.standby ? "standby" : "active";
}

Json end_json(const fabric::RdmaEnd& end) {
  Json json;
  json["device"] = end.device;
  json["port"] = end.port;
  json["gid_index"] = end.gid_index;
  json["gid_type"] = to_string(end.gid_type);
  json["gid"] = end.gid.to_gid_string();
  json["pkey_index"] = end.pkey_index;
  if (end.vlan) json["vlan"] = *end.vlan;
  return json;
}

std::string pair_json(const HostNames& hosts, const PairPlan& plan) {
  Json json;
  for (const std::string_view host : hosts) json["hosts"].push_back(host);
  json["transport"] = !plan.rails.empty() ? "rdma" : !plan.tcp.empty() ? "tcp" : "none";
  Json& rails = json["rails"] = Json::array();
  for (const fabric::RdmaRail& rail : plan.rails) {
    Json& entry = rails.emplace_back();
    entry["role"] = role_of(rail);
    for (const fabric::RdmaEnd& end : rail.ends) entry["ends"].push_back(end_json(end));
    entry["mtu"] = rail.mtu;
    entry["sl"] = rail.sl;
    entry["traffic_class"] = rail.traffic_class;
  }
  if (!plan.tcp.empty()) {
    Json& entry = rails.emplace_back();
    entry["role"] = "active";
    for (const fabric::TcpEnd& end : plan.tcp.front().ends) {
      entry["ends"].emplace_back()["address"] = end.address.to_string();
    }
  }
  return json_text(json, -1);
}

std::string end_text(const fabric::RdmaEnd& end) {
  const std::string port = fmt::format("{}:{}", printable(end.device), end.port);
  if (end.gid_type == fabric::GidType::kIb)
    return fmt::format("{} LID {} P_Key {:#06x}", port, end.lid, end.pkey);
  return fmt::format("{} GID {} {}{}", port, end.gid_index, end.gid.to_string(),
                     end.vlan ? fmt::format(" VLAN {}", *end.vlan) : "");
}

std::string end_text(const fabric::TcpEnd& end) {
  return fmt::format("{} {}", printable(end.interface), end.address.to_string());
}

std::string pair_text(const HostNames& hosts, const PairPlan& plan) {
  std::vector<TableRow> rows;
  for (const fabric::RdmaRail& rail : plan.rails) {
    rows.push_back({std::string(role_of(rail)), std::string(technology_of(rail.ends[0].gid_type)),
                    end_text(rail.ends[0]), "<->", end_text(rail.ends[1]),
                    fmt::format("{:g} Gb/s, MTU {}, SL {}, class {}", rail.gbps, rail.mtu, rail.sl,
                                rail.traffic_class)});
  }
  if (!plan.tcp.empty()) {
    const auto& [from, to] = plan.tcp.front().ends;
    rows.push_back({"active", "TCP", end_text(from), "<->", end_text(to)});
  }
  return fmt::format("{} and {}\n{}", printable(hosts[0]), printable(hosts[1]),
                     rows.empty() ? "  no path\n" : tabulate(rows));
}

// The pairs grow with the square of the hosts, so each is printed as it is planned.
class PlanPrinter {
 public:
  explicit PlanPrinter(bool json)
      : json_(json), pending_(json ? "{\n\"format\": 1,\n\"pairs\": [" : "") {}

  void add(const HostNames& hosts, const PairPlan& plan) {
    if (json_) pending_ += std::exchange(first_, false) ? "\n" : ",\n";
    pending_ += json_ ? pair_json(hosts, plan) : pair_text(hosts, plan);
    if (pending_.size() > 64 * kKiB) print(std::exchange(pending_, {}));
  }

  void finish(std::span<const Finding> findings) {
    if (json_) {
      pending_ += fmt::format("\n],\n\"findings\": {}\n}}\n", json_text(findings_json(findings)));
    } else if (!findings.empty()) {
      pending_ += '\n' + findings_text(findings);
    }
    print(pending_);
  }

 private:
  bool json_;
  bool first_ = true;
  std::string pending_;
};

void move_to_front(std::vector<fabric::Inventory>& hosts, const std::string& name) {
  const auto found = std::ranges::find(hosts, name, &fabric::Inventory::host);
  if (found == hosts.end()) {
    std::vector<std::string> names(hosts.size());
    std::ranges::transform(hosts, names.begin(), &fabric::Inventory::host);
    fail("--from {} is none of the hosts, which are {}", in_quotes(name), some_of(names, 8));
  }
  std::rotate(hosts.begin(), found, found + 1);
}

int run_plan(const Invocation& given) {
  std::vector<fabric::Inventory> hosts = load_inventories(given);
  const std::optional<std::string> from = given.value(kFromOption.flag);
  if (from) move_to_front(hosts, *from);

  FindingSet findings;
  std::vector<fabric::Offer> offers;
  offers.reserve(hosts.size());
  for (const fabric::Inventory& host : hosts) {
    const auto& refusal = offers.emplace_back(make_offer(host, given.settings)).refusal;
    if (refusal) findings.add(to_finding(*refusal, fabric::Severity::kError));
  }

  PlanPrinter printer(given.has(kJsonOption.flag));
  for (std::size_t a = 0; a < (from ? 1 : hosts.size()); ++a) {
    for (std::size_t b = a + 1; b < hosts.size(); ++b) {
      const PairPlan plan =
          plan_pair(offers[a], offers[b], given.settings, fabric::Detail::kFirstChoice);
      printer.add({hosts[a].host, hosts[b].host}, plan);
      for (const Finding& finding : plan.findings) findings.add(finding);
    }
  }
  const std::vector<Finding> found = std::move(findings).take();
  printer.finish(found);
  return status_of(found);
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Show the paths that hosts would use, given their `railmpi info --json`.",
          .options = {kJsonOption, kFromOption},
          .operands = "FILE...",
          .takes_settings = true,
          .run = run_plan};
}

}  // namespace railmpi::cli
