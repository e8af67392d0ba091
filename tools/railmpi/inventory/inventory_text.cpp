#include "railmpi/inventory/inventory_text.hpp"

#include <algorithm>

#include "base/table.hpp"
#include "base/text.hpp"
#include "fabric/plan/overrides.hpp"

namespace railmpi::cli {
namespace {

using fabric::Inventory;
using fabric::Offer;
using fabric::Port;
using Rows = std::vector<TableRow>;

// Nothing if there are only the headings.
std::string titled_table(std::string_view title, Rows rows) {
  if (rows.size() == 1) return "";
  for (TableRow& row : rows) {
    for (std::string& cell : row) cell = cell.empty() ? "-" : printable(cell);
  }
  return fmt::format("\n{}\n{}", title, tabulate(rows));
}

std::string port_name(const Port& port) { return fmt::format("{}:{}", port.device, port.number); }

std::string number_or_blank(std::optional<int> number) {
  return number ? std::to_string(*number) : "";
}

std::string host_summary(const Inventory& host) {
  const auto known = [](const std::string& text) {
    return text.empty() ? "unknown" : printable(text);
  };
  const auto limit = [](std::optional<std::uint64_t> bytes) {
    return bytes ? size_text(*bytes) : "unlimited";
  };
  const fabric::Versions& versions = host.versions;
  return fmt::format(
      "{}: RailMPI {}, rdma-core {}, Linux {}\nLocked memory: {}{}\n", printable(host.host),
      versions.railmpi, known(versions.rdma_core), known(versions.kernel), limit(host.memlock_hard),
      host.memlock_soft == host.memlock_hard
          ? ""
          : fmt::format(" (a job raises the soft limit of {})", limit(host.memlock_soft)));
}

Rows device_rows(const Inventory& host) {
  Rows rows{{"device", "driver", "version", "firmware", "function", "NUMA node"}};
  for (const Port& port : host.ports) {
    if (rows.size() > 1 && rows.back().front() == port.device) continue;
    const bool in_kernel = !port.driver.empty() && port.driver_version.empty();
    rows.push_back({port.device, port.driver, in_kernel ? "the kernel's" : port.driver_version,
                    port.firmware, port.virtual_function ? "virtual" : "",
                    number_or_blank(port.numa_node)});
  }
  return rows;
}

Rows port_rows(const Offer& offer) {
  Rows rows{{"port", "link", "state", "Gb/s", "MTU", "LID", "SM LID", "P_Keys", "ToS", "usable"}};
  for (const Port& port : offer.host->ports) {
    const bool infiniband = port.link == fabric::LinkLayer::kInfiniband;
    const auto if_set = [](int number) { return number != 0 ? std::to_string(number) : ""; };
    std::vector<std::string> pkeys;
    for (const std::uint16_t pkey : port.pkeys) {
      if (fabric::admits_pkey({}, pkey)) pkeys.push_back(fmt::format("{:#06x}", pkey));
    }
    const bool usable = std::ranges::count(offer.ports, &port, &fabric::UsablePort::port) != 0;
    rows.push_back({port_name(port), infiniband ? "InfiniBand" : "Ethernet",
                    std::string(to_string(port.state)), fmt::format("{:g}", port.gbps),
                    if_set(port.mtu), if_set(port.lid), if_set(port.sm_lid), join(pkeys, " "),
                    number_or_blank(port.tos), usable ? "yes" : "no"});
  }
  return rows;
}

bool holds_row(const std::vector<fabric::UsableGid>& gids, const fabric::Gid& gid) {
  return std::ranges::count(gids, &gid, &fabric::UsableGid::row) != 0;
}

Rows gid_rows(const Offer& offer) {
  Rows rows{{"port", "index", "type", "address", "interface", "usable"}};
  for (const Port& port : offer.host->ports) {
    const auto offered = std::ranges::find(offer.ports, &port, &fabric::UsablePort::port);
    const std::vector<fabric::UsableGid> own = usable_gids(port, *offer.host);
    for (const fabric::Gid& gid : port.gids) {
      const char* verdict = offered == offer.ports.end()    ? "no"
                            : holds_row(offered->gids, gid) ? "yes"
                            : holds_row(own, gid)           ? "no: left out by a setting"
                                                            : "no: on no interface that is up here";
      rows.push_back({port_name(port), std::to_string(gid.index),
                      std::string(technology_of(gid.type)), gid.address.to_string(), gid.interface,
                      verdict});
    }
  }
  return rows;
}

std::string nature_of(const fabric::Interface& interface) {
  std::vector<std::string> words;
  if (interface.vlan) {
    words.push_back(fmt::format("VLAN {} on {}", *interface.vlan, interface.parent));
  } else if (interface.pkey) {
    words.push_back(fmt::format("IPoIB {:#06x}", *interface.pkey));
  } else if (!interface.kind.empty()) {
    words.push_back(interface.kind);
  }
  if (!interface.master.empty()) words.push_back("in " + interface.master);
  return join(words, ", ");
}

Rows interface_rows(const Inventory& host) {
  Rows rows{{"interface", "state", "MTU", "kind", "address", "RDMA port"}};
  for (const fabric::Interface& interface : host.interfaces) {
    const TableRow start{interface.name, interface.up ? "up" : "down",
                         std::to_string(interface.mtu), nature_of(interface)};
    if (interface.addresses.empty()) rows.push_back(start);
    for (const Cidr& cidr : interface.addresses) {
      std::vector<std::string> ports;
      for (const Port& port : host.ports) {
        if (serves_address(port, interface, cidr.address)) ports.push_back(port_name(port));
      }
      rows.push_back(&cidr == interface.addresses.data() ? start : TableRow(start.size(), " "));
      rows.back().push_back(cidr.to_string());
      rows.back().push_back(join(ports, " "));
    }
  }
  return rows;
}

Rows route_rows(const Inventory& host) {
  Rows rows{{"to", "interface"}};
  for (const fabric::IpRoute& route : host.routes)
    rows.push_back({route.to.to_string(), route.interface});
  return rows;
}

std::string obstacles_text(const Offer& offer) {
  std::string text = offer.host->ports.empty() ? "This host has no RDMA device.\n" : "";
  for (const auto& [port, problem] : offer.skipped) {
    text += printable(fmt::format("{} is unusable: {}. Fix: {}.", port_name(*port), problem.message,
                                  fix_for(problem.cause))) +
            '\n';
  }
  if (offer.refusal) text += to_line(to_finding(*offer.refusal, fabric::Severity::kError)) + '\n';
  return text.empty() ? "" : '\n' + text;
}

}  // namespace

std::string inventory_text(const Offer& offer) {
  const Inventory& host = *offer.host;
  return host_summary(host) + titled_table("Devices", device_rows(host)) +
         titled_table("Ports", port_rows(offer)) + titled_table("GIDs", gid_rows(offer)) +
         titled_table("Interfaces", interface_rows(host)) +
         titled_table("Routes", route_rows(host)) + obstacles_text(offer);
}

}  // namespace railmpi::cli
