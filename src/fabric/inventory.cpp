#include "fabric/inventory.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "fabric/ip_configuration.hpp"
#include "fabric/system_files.hpp"

namespace railmpi::fabric {
namespace {

std::vector<Port> read_ports() {
  const std::vector<std::string> devices = kernel_devices();
  // libibverbs warns of things that cannot matter on a host with no device.
  if (devices.empty()) return {};
  std::vector<Port> ports = read_verbs_ports();
  for (const std::string& device : devices) {
    if (std::ranges::find(ports, device, &Port::device) != ports.end()) continue;
    for (Port& port : inaccessible_ports(device)) ports.push_back(std::move(port));
  }
  return ports;
}

// The index of another container's GID may mean a different interface here, or none.
void name_interfaces(std::vector<Port>& ports, const std::map<int, Interface>& interfaces) {
  for (Port& port : ports) {
    for (Gid& gid : port.gids) {
      const auto found = interfaces.find(static_cast<int>(gid.interface_index));
      if (found != interfaces.end()) gid.interface = found->second.name;
    }
  }
}

void read_memlock(Inventory& inventory) {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || may_lock_without_limit()) return;
  if (limit.rlim_cur != RLIM_INFINITY) inventory.memlock_soft = limit.rlim_cur;
  if (limit.rlim_max != RLIM_INFINITY) inventory.memlock_hard = limit.rlim_max;
}

}  // namespace

Inventory take_inventory(std::string host_name) {
  Inventory inventory;
  inventory.host = std::move(host_name);
  inventory.network_stack = network_stack_id();
  read_memlock(inventory);
  inventory.ports = read_ports();

  IpConfiguration configuration = read_ip_configuration();
  name_interfaces(inventory.ports, configuration.interfaces);
  for (auto& [index, interface] : configuration.interfaces)
    inventory.interfaces.push_back(std::move(interface));
  inventory.routes = std::move(configuration.routes);
  return inventory;
}

}  // namespace railmpi::fabric
