#include "fabric/subnet/local_port.hpp"

#include <infiniband/umad.h>

#include <algorithm>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace railmpi::fabric {
namespace {

LocalPort to_local_port(const umad_port_t& given) {
  constexpr unsigned kStateInit = 2;
  constexpr unsigned kStateActive = 4;
  LocalPort port;
  port.device = given.ca_name;
  port.number = given.portnum;
  if (std::string_view(given.link_layer) == "Ethernet") port.link = LinkLayer::kEthernet;
  if (given.state >= kStateInit) port.state = PortState::kInit;
  if (given.state >= kStateActive) port.state = PortState::kActive;
  port.gid = *Address::from_bytes(bytes_of(std::array{given.gid_prefix, given.port_guid}));
  port.lid = given.base_lid;
  port.sm_lid = given.sm_lid;
  port.sm_sl = given.sm_sl;
  port.pkeys.assign(given.pkeys, given.pkeys + given.pkeys_size);
  return port;
}

std::vector<LocalPort> all_local_ports() {
  const Owned<umad_device_node, umad_free_ca_device_list> devices(umad_get_ca_device_list());
  std::vector<LocalPort> ports;
  for (const umad_device_node* device = devices.get(); device != nullptr; device = device->next) {
    umad_ca_t adapter{};
    if (umad_get_ca(device->ca_name, &adapter) < 0) continue;
    const Owned<umad_ca_t, umad_release_ca> held(&adapter);
    for (const umad_port_t* port : adapter.ports) {
      if (port != nullptr) ports.push_back(to_local_port(*port));
    }
  }
  std::ranges::sort(ports, [](const LocalPort& a, const LocalPort& b) {
    return std::tie(b.state, a.device, a.number) < std::tie(a.state, b.device, b.number);
  });
  return ports;
}

std::vector<std::string> names_of(std::span<const LocalPort> ports) {
  std::vector<std::string> names;
  for (const LocalPort& port : ports) names.push_back(port.name());
  return names;
}

}  // namespace

OutOfReach::OutOfReach(Cause cause, const std::string& message)
    : Error(ErrorClass::kOther, fmt::format("{}; {}", message, fix_for(cause))),
      problem_{cause, "", message} {}

std::vector<LocalPort> infiniband_ports(std::span<const DeviceChoice> wanted) {
  std::vector<LocalPort> ports = all_local_ports();
  if (ports.empty()) throw OutOfReach(Cause::kNoInfiniband, "this host has no RDMA adapter");
  const std::string all = join(names_of(ports), ", ");
  std::erase_if(ports, [&](const LocalPort& port) {
    return !wanted.empty() && std::ranges::none_of(wanted, [&](const DeviceChoice& choice) {
      return choice.name == port.device && choice.port.value_or(port.number) == port.number;
    });
  });
  if (ports.empty()) {
    fail("there is no port {}; this host has {}", in_quotes(wanted.front().to_string()), all);
  }
  const std::string named = join(names_of(ports), ", ");
  std::erase_if(ports, [](const LocalPort& port) { return port.link == LinkLayer::kEthernet; });
  if (ports.empty()) {
    throw OutOfReach(Cause::kNoInfiniband,
                     fmt::format("RoCE ({}) has no subnet manager and no switches to ask", named));
  }
  return ports;
}

}  // namespace railmpi::fabric
