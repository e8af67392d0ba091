// What one host has.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "fabric/address.hpp"
#include "fabric/rail.hpp"

namespace railmpi::fabric {

struct Gid {
  int index = 0;
  Address address;
  GidType type = GidType::kIb;
  std::string interface;  // on RoCE
};

enum class LinkLayer { kInfiniband, kEthernet };
enum class PortState { kDown, kInit, kActive };

struct Port {
  std::string device;
  int number = 0;
  LinkLayer link = LinkLayer::kInfiniband;
  PortState state = PortState::kDown;
  bool accessible = false;
  double gbps = 0;
  int mtu = 0;
  std::uint16_t lid = 0;
  std::uint16_t sm_lid = 0;
  std::vector<std::uint16_t> pkeys;
  std::vector<Gid> gids;
};

struct Interface {
  std::string name;
  bool up = false;
  int mtu = 0;
  std::optional<int> vlan;
  std::vector<Cidr> addresses;
};

// A route through a gateway.
struct Route {
  Cidr to;
  std::string interface;
};

struct Inventory {
  std::string host;
  // Equal for two names of one machine, which reach each other over loopback.
  std::string network_stack;
  // In bytes; none is unlimited.
  std::optional<std::uint64_t> memlock_soft;
  std::optional<std::uint64_t> memlock_hard;
  std::vector<Interface> interfaces;
  std::vector<Route> routes;
  std::vector<Port> ports;
};

Inventory take_inventory(std::string host_name);
// The part of it that libibverbs knows, and nothing of the machine besides.
std::vector<Port> read_verbs_ports();

// The form in which hosts exchange inventories.
Bytes encode(const Inventory& inventory);
Inventory decode_inventory(ByteView bytes);

}  // namespace railmpi::fabric
