#include <nlohmann/json.hpp>

#include "railmpi/findings.hpp"
#include "railmpi/infiniband/views.hpp"

namespace railmpi::cli {
namespace {

Json place_json(const fabric::Subnet& subnet, fabric::PortPlace place) {
  const fabric::Node& node = subnet.nodes[place.node];
  return {{"guid", fabric::guid_text(node.guid)},
          {"description", node.description},
          {"port", place.port},
          {"lid", subnet.port(place).lid}};
}

Json manager_json(const fabric::Subnet& subnet, const fabric::Manager& manager) {
  Json entry = place_json(subnet, manager.place);
  entry["port_guid"] = fabric::guid_text(subnet.port(manager.place).guid);
  entry["state"] = to_string(manager.state);
  entry["priority"] = manager.priority;
  return entry;
}

Json nodes_json(const fabric::Subnet& subnet, fabric::NodeKind kind) {
  Json entries = Json::array();
  for (const fabric::Node& node : subnet.nodes) {
    if (node.kind != kind) continue;
    Json& entry = entries.emplace_back(Json{{"guid", fabric::guid_text(node.guid)},
                                            {"description", node.description},
                                            {"lid", node.lid()},
                                            {"port_count", node.port_count}});
    if (kind == fabric::NodeKind::kSwitch) continue;
    entry["ports"] = Json::array();
    for (const auto& [number, port] : node.ports) {
      entry["ports"].push_back({{"port", number},
                                {"guid", fabric::guid_text(port.guid)},
                                {"lid", port.lid},
                                {"lmc", port.lmc}});
    }
  }
  return entries;
}

// Those that are not zero.
Json errors_json(const std::optional<fabric::ErrorCounts>& counts) {
  if (!counts) return nullptr;
  Json errors = Json::object();
  for (std::size_t i = 0; i < counts->size(); ++i) {
    if ((*counts)[i] != 0) errors[std::string(fabric::kErrorCounters[i].name)] = (*counts)[i];
  }
  return errors;
}

Json links_json(const fabric::Subnet& subnet) {
  Json entries = Json::array();
  for (const fabric::Link& link : subnet.links) {
    Json ends = Json::array();
    for (const fabric::PortPlace& end : link) {
      ends.emplace_back(place_json(subnet, end))["errors"] = errors_json(subnet.port(end).errors);
    }
    const fabric::LinkRate rate = subnet.rate(link);
    entries.push_back({{"ends", std::move(ends)},
                       {"state", to_string(subnet.state(link))},
                       {"width", rate.lanes()},
                       {"speed", rate.speed_name()},
                       {"gbps", rate.gbps()}});
  }
  return entries;
}

}  // namespace

std::string survey_as_json(const Survey& survey) {
  const fabric::Subnet& subnet = survey.subnet;
  const fabric::Manager* master = subnet.master();
  Json others = Json::array();
  for (const fabric::Manager& manager : subnet.managers) {
    if (&manager != master) others.push_back(manager_json(subnet, manager));
  }
  const Json all{{"format", 1},
                 {"subnet_manager", master != nullptr ? manager_json(subnet, *master) : Json()},
                 {"other_managers", std::move(others)},
                 {"hosts", nodes_json(subnet, fabric::NodeKind::kHost)},
                 {"switches", nodes_json(subnet, fabric::NodeKind::kSwitch)},
                 {"routers", nodes_json(subnet, fabric::NodeKind::kRouter)},
                 {"links", links_json(subnet)},
                 {"findings", findings_json(survey.review.findings)}};
  return json_text(all) + '\n';
}

}  // namespace railmpi::cli
