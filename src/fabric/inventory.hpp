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
  // All that verbs knows of the interface. It is not exchanged.
  unsigned interface_index = 0;
};

enum class LinkLayer { kInfiniband, kEthernet };
enum class PortState { kDown, kInit, kActive };

// What keeps a port from being accessible.
enum class Obstacle {
  kUnknown,
  kNoKernelModule,
  kNoDeviceNode,
  kNoPermission,
  kNoProvider,
  kNotIbOrRoce
};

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
  Obstacle obstacle = Obstacle::kUnknown;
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
  // In bytes; none is unlimited, as for a process with CAP_IPC_LOCK.
  std::optional<std::uint64_t> memlock_soft;
  std::optional<std::uint64_t> memlock_hard;
  std::vector<Interface> interfaces;
  std::vector<Route> routes;
  std::vector<Port> ports;
};

Inventory take_inventory(std::string host_name);
// The part of it that libibverbs knows, and nothing of the machine besides: the ports of the
// InfiniBand and RoCE devices that open. Gid::interface is left empty.
std::vector<Port> read_verbs_ports();

inline constexpr std::size_t kMaxInventorySize = 4 * kMiB;
inline constexpr int kMaxInventoryNesting = 16;

// The form in which hosts exchange inventories: JSON, format 1.
Bytes encode(const Inventory& inventory);
// Ignores fields that it does not know. Throws, naming the place, on anything else that is amiss.
Inventory decode_inventory(ByteView bytes);

}  // namespace railmpi::fabric
