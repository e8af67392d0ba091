#include "fabric/subnet/scan.hpp"

#include <fcntl.h>
#include <infiniband/ibnetdisc.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/non_copyable.hpp"
#include "fabric/subnet/inquirer.hpp"

namespace railmpi::fabric {
namespace {

// With broken routing every node is silent, and each costs its time-outs.
constexpr int kMostSilentNodesInARow = 16;

// The libraries print a line for each lost packet. The findings say the same in plain words.
class MutedErrors : NonCopyable {
 public:
  MutedErrors() : saved_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
    const Fd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    if (saved_ && nowhere) dup2(nowhere.get(), STDERR_FILENO);
  }
  ~MutedErrors() {
    if (saved_) dup2(saved_.get(), STDERR_FILENO);
  }

 private:
  Fd saved_;
};

using Discovered = Owned<ibnd_fabric_t, ibnd_destroy_fabric>;

Discovered discover(const LocalPort& port) {
  ibnd_config_t config{};
  config.timeout_ms = kQuestionTimeoutMs;
  config.retries = kQuestionTries;
  config.flags = IBND_CONFIG_MLX_EPI;
  std::string device = port.device;
  Discovered fabric(ibnd_discover_fabric(device.data(), port.number, nullptr, &config));
  if (!fabric || fabric->from_node == nullptr) fail("the walk from {} broke off", port.name());
  return fabric;
}

// Switches first, and then as people count: node9 before node10.
std::vector<const ibnd_node_t*> sorted_nodes(const ibnd_fabric_t& fabric) {
  std::vector<const ibnd_node_t*> nodes;
  for (const ibnd_node_t* node = fabric.nodes; node != nullptr; node = node->next) {
    nodes.push_back(node);
  }
  std::ranges::sort(nodes, [](const ibnd_node_t* a, const ibnd_node_t* b) {
    return std::tuple(a->type != IB_NODE_SWITCH, strverscmp(a->nodedesc, b->nodedesc), a->guid) <
           std::tuple(b->type != IB_NODE_SWITCH, 0, b->guid);
  });
  return nodes;
}

// libibnetdisc does the walk. It passes over what does not answer, and takes two nodes with one
// GUID for one, so each link that it leaves open is then followed up.
class Scan {
 public:
  Scan(const Inquirer& inquirer, const ibnd_fabric_t& fabric) : inquirer_(inquirer) {
    const std::vector<const ibnd_node_t*> found = sorted_nodes(fabric);
    for (const ibnd_node_t* node : found) adopt(*node);
    subnet_.origin = {index_of(*fabric.from_node), fabric.from_portnum};
    for (const ibnd_node_t* node : found) adopt_links(*node);
    drop_doubtful_links();
    follow_open_ports();
    for (const auto& [near, far] : far_ends_) {
      if (std::pair(!is_switch(near.node), near) < std::pair(!is_switch(far.node), far)) {
        subnet_.links.push_back({near, far});
      }
    }
    ask_managers();
    read_counters();
  }

  Subnet take() { return std::move(subnet_); }

 private:
  bool is_switch(std::size_t node) const { return subnet_.nodes[node].kind == NodeKind::kSwitch; }

  std::size_t index_of(const ibnd_node_t& node) const { return by_guid_.find(node.guid)->second; }

  std::size_t add(Node node, const DirectedRoute& route) {
    by_guid_.emplace(node.guid, subnet_.nodes.size());
    subnet_.nodes.push_back(std::move(node));
    routes_.push_back(route);
    return subnet_.nodes.size() - 1;
  }

  void adopt(const ibnd_node_t& found) {
    Node node = node_from(Attribute(found.info));
    node.description = Attribute(reinterpret_cast<const std::uint8_t*>(found.nodedesc)).text();
    const bool has_owner = node.kind == NodeKind::kSwitch && found.ports[0] != nullptr;
    for (int number = 0; number <= found.numports; ++number) {
      const ibnd_port_t* port = found.ports[number];
      // A port is listed, with no state, as soon as it is seen from its neighbour.
      if (port == nullptr || (number != 0 && Attribute(port->info).get(IB_PORT_STATE_F) == 0)) {
        node.left_questions_unanswered |= port != nullptr || node.kind == NodeKind::kSwitch;
        continue;
      }
      node.ports[number] = port_from(port->guid, Attribute(port->info),
                                     Attribute((has_owner ? found.ports[0] : port)->info),
                                     Attribute(port->ext_info));
    }
    add(std::move(node), found.path_portid);
  }

  void adopt_links(const ibnd_node_t& found) {
    for (int number = 1; number <= found.numports; ++number) {
      const ibnd_port_t* far = found.ports[number] ? found.ports[number]->remoteport : nullptr;
      if (far == nullptr) continue;
      const Link link{{{index_of(found), number}, {index_of(*far->node), far->portnum}}};
      if (is_up(link[0]) && is_up(link[1])) far_ends_[link[0]] = link[1];
    }
  }

  bool is_up(PortPlace place) const {
    const std::map<int, NodePort>& ports = subnet_.nodes[place.node].ports;
    return ports.contains(place.port) && ports.at(place.port).state >= LinkState::kInit;
  }

  // A packet passes through switches only.
  std::optional<DirectedRoute> route_through(PortPlace place) const {
    if (!is_switch(place.node) && place != subnet_.origin) return std::nullopt;
    return extended(routes_[place.node], place.port);
  }

  // A host answers only for the port by which it is reached.
  DirectedRoute route_to(PortPlace place) const {
    if (is_switch(place.node) || place == subnet_.origin || !far_ends_.contains(place)) {
      return routes_[place.node];
    }
    return route_through(far_ends_.at(place)).value_or(routes_[place.node]);
  }

  // Those that are up, lead nowhere as yet, and can be looked through.
  std::vector<PortPlace> open_ports() const {
    std::vector<PortPlace> open;
    for (std::size_t node = 0; node < subnet_.nodes.size(); ++node) {
      for (const auto& [number, port] : subnet_.nodes[node].ports) {
        const PortPlace place{node, number};
        if (number == 0 || !is_up(place) || far_ends_.contains(place)) continue;
        // Ours comes first, so that no twin takes its place.
        if (route_through(place)) open.insert(is_switch(node) ? open.end() : open.begin(), place);
      }
    }
    return open;
  }

  // An open port that leads to a known node shows that the walk may have mixed up two nodes.
  void drop_doubtful_links() {
    std::set<std::size_t> doubtful;
    for (const PortPlace& place : open_ports()) {
      const auto info = inquirer_.ask(*route_through(place), IB_ATTR_NODE_INFO);
      const auto known = info ? by_guid_.find(info->get_wide(IB_NODE_GUID_F)) : by_guid_.end();
      if (known != by_guid_.end()) doubtful.insert(known->second);
    }
    std::erase_if(far_ends_, [&](const auto& link) {
      return doubtful.contains(link.first.node) || doubtful.contains(link.second.node);
    });
    if (!doubtful.contains(subnet_.origin.node)) return;
    const std::optional<Attribute> info = inquirer_.ask({}, IB_ATTR_NODE_INFO);
    if (const std::optional<NodePort> port = info ? ask_port({}, *info) : std::nullopt) {
      subnet_.nodes[subnet_.origin.node].ports[subnet_.origin.port] = *port;
    }
  }

  void follow_open_ports() {
    for (const PortPlace& place : open_ports()) {
      if (!far_ends_.contains(place) && !follow(place)) subnet_.dead_ends.push_back(place);
    }
  }

  bool follow(PortPlace near) {
    const DirectedRoute route = *route_through(near);
    const std::optional<Attribute> info = inquirer_.ask(route, IB_ATTR_NODE_INFO);
    const std::optional<NodePort> port = info ? ask_port(route, *info) : std::nullopt;
    const auto description = port ? inquirer_.ask(route, IB_ATTR_NODE_DESC) : std::nullopt;
    if (!description) return false;
    Node node = node_from(*info);
    node.description = description->text();
    const int number = static_cast<int>(info->get(IB_NODE_LOCAL_PORT_F));
    node.ports[number] = *port;

    const std::optional<std::size_t> known = recognise(node);
    // The walk never reached what lies behind a switch that is new here.
    node.left_questions_unanswered = node.kind == NodeKind::kSwitch;
    const PortPlace far{known ? *known : add(std::move(node), route), number};
    subnet_.nodes[far.node].ports[number] = *port;
    far_ends_[near] = far;
    far_ends_[far] = near;
    return true;
  }

  // `met` has only the port by which it was reached.
  std::optional<std::size_t> recognise(const Node& met) const {
    for (auto [entry, end] = by_guid_.equal_range(met.guid); entry != end; ++entry) {
      const Node& known = subnet_.nodes[entry->second];
      const bool differs =
          far_ends_.contains({entry->second, met.ports.begin()->first}) ||
          (!known.description.empty() && known.description != met.description) ||
          (known.kind == NodeKind::kSwitch && known.lid() != 0 && known.lid() != met.lid());
      if (!differs) return entry->second;
    }
    return std::nullopt;
  }

  // The port at which `route` arrives.
  std::optional<NodePort> ask_port(const DirectedRoute& route, const Attribute& node_info) const {
    const int number = static_cast<int>(node_info.get(IB_NODE_LOCAL_PORT_F));
    const std::optional<Attribute> info = inquirer_.ask(route, IB_ATTR_PORT_INFO, number);
    const bool is_own_owner = !info || node_from(node_info).kind != NodeKind::kSwitch;
    const auto owner = is_own_owner ? info : inquirer_.ask(route, IB_ATTR_PORT_INFO, 0);
    if (!owner) return std::nullopt;
    return port_from(node_info.get_wide(IB_NODE_PORT_GUID_F), *info, *owner);
  }

  void ask_managers() {
    for (std::size_t node = 0; node < subnet_.nodes.size(); ++node) {
      for (const auto& [number, port] : subnet_.nodes[node].ports) {
        if (!port.runs_manager || (is_switch(node) && number != 0)) continue;
        Manager& manager = subnet_.managers.emplace_back();
        manager.place = {node, number};
        const std::optional<Attribute> info =
            inquirer_.ask(route_to(manager.place), IB_ATTR_SMINFO);
        if (!info) continue;
        constexpr std::array kStates{ManagerState::kInactive, ManagerState::kDiscovering,
                                     ManagerState::kStandby, ManagerState::kMaster};
        const unsigned state = info->get(IB_SMINFO_STATE_F);
        manager.state = state < kStates.size() ? kStates[state] : ManagerState::kInactive;
        manager.priority = static_cast<int>(info->get(IB_SMINFO_PRIO_F));
      }
    }
  }

  // These packets are routed by LID, so they reach only what the subnet manager has set up.
  void read_counters() {
    if (!is_up(subnet_.origin) || subnet_.port(subnet_.origin).state != LinkState::kActive) return;
    std::set<std::size_t> silent;
    int silent_in_a_row = 0;
    for (const auto& [place, far] : far_ends_) {
      NodePort& port = subnet_.nodes[place.node].ports.at(place.port);
      if (port.state != LinkState::kActive || silent.contains(place.node)) continue;
      port.errors = inquirer_.read_errors(port.lid, place.port);
      if (!port.errors) silent.insert(place.node);
      silent_in_a_row = port.errors ? 0 : silent_in_a_row + 1;
      if (silent_in_a_row == kMostSilentNodesInARow) return;
    }
  }

  const Inquirer& inquirer_;
  Subnet subnet_;
  // For each node.
  std::vector<DirectedRoute> routes_;
  std::multimap<std::uint64_t, std::size_t> by_guid_;
  // Each link, from both of its ends.
  std::map<PortPlace, PortPlace> far_ends_;
};

}  // namespace

Subnet scan_subnet(const LocalPort& port) {
  const MutedErrors muted;
  // One is opened beforehand because it can tell why the walk would fail, and closed because ibsim
  // serves only one opening at a time.
  std::optional<Inquirer> inquirer(port);
  inquirer.reset();
  const Discovered fabric = discover(port);
  return Scan(inquirer.emplace(port), *fabric).take();
}

}  // namespace railmpi::fabric
