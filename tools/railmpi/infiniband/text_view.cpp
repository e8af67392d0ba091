#include <fmt/format.h>

#include <algorithm>

#include "base/table.hpp"
#include "base/text.hpp"
#include "railmpi/infiniband/views.hpp"

namespace railmpi::cli {
namespace {

using fabric::Node;
using fabric::NodeKind;
using fabric::PortPlace;
using fabric::Subnet;

constexpr std::size_t kMostShownOfACode = 20;

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string lid_cell(std::uint16_t lid) { return lid == 0 ? "-" : std::to_string(lid); }

std::string place_cell(const Subnet& subnet, PortPlace place) {
  return fmt::format("{} [{}]", printable(subnet.nodes[place.node].description), place.port);
}

// Nothing for a table that has only its heading.
std::string section(std::span<const TableRow> rows) {
  return rows.size() < 2 ? "" : tabulate(rows) + '\n';
}

std::string switch_section(const Subnet& subnet) {
  std::vector<int> cabled(subnet.nodes.size());
  for (const fabric::Link& link : subnet.links) {
    for (const PortPlace& end : link) ++cabled[end.node];
  }
  std::vector<TableRow> rows{{"Switch", "LID", "GUID", "Ports in use"}};
  for (std::size_t i = 0; i < subnet.nodes.size(); ++i) {
    const Node& node = subnet.nodes[i];
    if (node.kind != NodeKind::kSwitch) continue;
    rows.push_back({printable(node.description), lid_cell(node.lid()), fabric::guid_text(node.guid),
                    fmt::format("{} of {}", cabled[i], node.port_count)});
  }
  return section(rows);
}

std::string link_sections(const Survey& survey) {
  const Subnet& subnet = survey.subnet;
  std::vector<TableRow> trunks{{"Link from", "To", "Rate", "State"}};
  std::map<PortPlace, TableRow> host_ports;
  for (std::size_t i = 0; i < subnet.links.size(); ++i) {
    const fabric::Link& link = subnet.links[i];
    const std::string rate = subnet.rate(link).to_string();
    std::string state(to_string(subnet.state(link)));
    if (const auto fault = survey.review.faulty_links.find(i);
        fault != survey.review.faulty_links.end()) {
      state += fmt::format("  <- {}", to_string(fault->second));
    }
    bool is_trunk = true;
    for (const auto& [near, far] : {link, fabric::Link{link[1], link[0]}}) {
      if (subnet.nodes[near.node].kind == NodeKind::kSwitch) continue;
      is_trunk = false;
      const fabric::NodePort& port = subnet.port(near);
      host_ports[near] = {place_cell(subnet, near),
                          lid_cell(port.lid),
                          fabric::guid_text(port.guid),
                          place_cell(subnet, far),
                          rate,
                          state};
    }
    if (is_trunk) {
      trunks.push_back({place_cell(subnet, link[0]), place_cell(subnet, link[1]), rate, state});
    }
  }
  std::vector<TableRow> hosts{{"Host [port]", "LID", "Port GUID", "Cabled to", "Rate", "State"}};
  for (auto& [place, row] : host_ports) hosts.push_back(std::move(row));
  return section(trunks) + section(hosts);
}

std::string summary(const Survey& survey) {
  const Subnet& subnet = survey.subnet;
  const auto count = [&](NodeKind kind) {
    return std::ranges::count(subnet.nodes, kind, &Node::kind);
  };
  std::string text = fmt::format("Seen from {}: {}, {}, ", printable(survey.seen_from),
                                 counted(count(NodeKind::kHost), "host", "hosts"),
                                 counted(count(NodeKind::kSwitch), "switch", "switches"));
  if (count(NodeKind::kRouter) != 0) {
    text += counted(count(NodeKind::kRouter), "router", "routers") + ", ";
  }
  text += counted(subnet.links.size(), "link", "links") + ".\n";
  for (const fabric::Manager& manager : subnet.managers) {
    text += fmt::format("Subnet manager on {}, LID {}: {}", subnet.name(manager.place),
                        lid_cell(subnet.port(manager.place).lid), to_string(manager.state));
    const bool answered = manager.state != fabric::ManagerState::kSilent;
    text += answered ? fmt::format(", priority {}.\n", manager.priority) : ".\n";
  }
  return text + '\n';
}

std::string finding_lines(const std::vector<fabric::Finding>& findings) {
  if (findings.empty()) return "No fault found.\n";
  std::string text;
  std::map<std::string, std::size_t> counts;
  for (const fabric::Finding& finding : findings) {
    if (++counts[finding.code] <= kMostShownOfACode) text += to_line(finding) + '\n';
  }
  for (const auto& [code, count] : counts) {
    if (count <= kMostShownOfACode) continue;
    text += fmt::format("--json lists {} more of [{}].\n", count - kMostShownOfACode, code);
  }
  return text;
}

}  // namespace

// What matters most comes last, where it stays on the screen.
std::string survey_as_text(const Survey& survey) {
  std::string findings = finding_lines(survey.review.findings);
  if (survey.seen_from.empty()) return findings;
  return switch_section(survey.subnet) + link_sections(survey) + summary(survey) + findings;
}

}  // namespace railmpi::cli
