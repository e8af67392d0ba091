// Builds inventories for tests.
#pragma once

#include <string>
#include <vector>

#include "fabric/inventory/inventory.hpp"

namespace railmpi::fabric {

inline Address address(std::string_view text) { return Address::parse(text).value(); }
inline Cidr cidr(std::string_view text) { return Cidr::parse(text).value(); }

struct Host : Inventory {
  explicit Host(std::string name) { host = std::move(name); }

  Host& nic(const std::string& name, const std::vector<std::string>& addresses, int mtu = 1500) {
    interfaces.push_back({.name = name, .up = true, .mtu = mtu, .vlan = {}, .addresses = {}});
    for (const std::string& text : addresses) interfaces.back().addresses.push_back(cidr(text));
    return *this;
  }

  Host& route(std::string_view to, const std::string& interface) {
    routes.push_back({cidr(to), interface});
    return *this;
  }

  // On an interface of the same name, with a GID of each version for each address.
  Host& roce(const std::string& device, const std::vector<std::string>& addresses,
             double gbps = 100) {
    nic(device, addresses);
    Port& port = add_port(device, LinkLayer::kEthernet, gbps);
    for (const Cidr& each : interfaces.back().addresses) {
      for (const GidType type : {GidType::kRoceV1, GidType::kRoceV2}) {
        port.gids.push_back({static_cast<int>(port.gids.size()), each.address, type, device});
      }
    }
    return *this;
  }

  Host& infiniband(const std::string& device, std::string_view gid,
                   std::vector<std::uint16_t> pkeys = {0xffff}, double gbps = 100) {
    Port& port = add_port(device, LinkLayer::kInfiniband, gbps);
    port.gids.push_back({0, address(gid), GidType::kIb, ""});
    port.lid = port.gids[0].address.bytes.back();
    port.pkeys = std::move(pkeys);
    return *this;
  }

  // These change the port that was added last.
  Host& in_state(PortState state) {
    ports.back().state = state;
    return *this;
  }
  Host& blocked_by(Obstacle obstacle) {
    ports.back().accessible = false;
    ports.back().obstacle = obstacle;
    return *this;
  }
  Host& without(GidType type) {
    std::erase_if(ports.back().gids, [&](const Gid& gid) { return gid.type == type; });
    return *this;
  }

 private:
  Port& add_port(const std::string& device, LinkLayer link, double gbps) {
    Port& port = ports.emplace_back();
    port.device = device;
    port.number = 1;
    port.link = link;
    port.state = PortState::kActive;
    port.accessible = true;
    port.gbps = gbps;
    port.mtu = 4096;
    port.pkeys = {0xffff};
    return port;
  }
};

}  // namespace railmpi::fabric
