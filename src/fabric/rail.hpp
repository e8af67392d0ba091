// One way between two hosts, as the planner chose it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/address.hpp"

namespace railmpi::fabric {

using railmpi::Address;
using railmpi::Cidr;

enum class GidType : std::uint8_t { kIb, kRoceV1, kRoceV2 };

struct ServiceClass {
  int sl = 0;
  int traffic_class = 0;

  auto operator<=>(const ServiceClass&) const = default;
};

struct RdmaEnd {
  std::string device;
  int port = 0;
  int gid_index = 0;
  GidType gid_type = GidType::kIb;
  Address gid;
  int pkey_index = 0;
  std::uint16_t pkey = 0;
  std::uint16_t lid = 0;
  std::optional<int> vlan{};

  bool operator==(const RdmaEnd&) const = default;
};

// In a job, ends[0] is this host's.
struct RdmaRail {
  std::array<RdmaEnd, 2> ends;
  // Tells a pair's connections over one bond apart, to switches too. Zero leaves it to the adapter.
  std::uint32_t flow_label = 0;
  bool standby = false;
  int mtu = 0;
  int sl = 0;
  int traffic_class = 0;
  double gbps = 0;
  // The links that a bond at either end spreads flows over.
  int lanes = 1;

  bool operator==(const RdmaRail&) const = default;
};

struct TcpEnd {
  Address address;
  std::string interface;

  bool operator==(const TcpEnd&) const = default;
};

struct TcpRail {
  std::array<TcpEnd, 2> ends;

  bool operator==(const TcpRail&) const = default;
};

}  // namespace railmpi::fabric
