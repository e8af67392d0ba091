// The settings that narrow the choice of path and give the class of service.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.hpp"

namespace railmpi {

// The rest of a P_Key says whether the port is a full member.
inline constexpr int kPartitionMask = 0x7fff;

struct DeviceChoice {
  std::string name;
  std::optional<int> port;

  std::string to_string() const;
  bool operator==(const DeviceChoice&) const = default;
};

// A network interface by its name, or the addresses of a subnet.
struct InterfaceChoice {
  std::string name;
  std::optional<Cidr> subnet;
  // All in a list have the same.
  bool is_excluded = false;

  std::string to_string() const;
  bool operator==(const InterfaceChoice&) const = default;
};

// What is empty is left to the planner.
struct PathChoices {
  std::vector<DeviceChoice> devices;
  std::vector<Cidr> subnets;
  std::optional<int> gid_index;
  std::optional<int> pkey;
  std::optional<int> sl;
  std::optional<int> traffic_class;
  std::vector<InterfaceChoice> tcp_interfaces;

  bool operator==(const PathChoices&) const = default;
};

// Each throws an Error that says what it expected.
std::vector<DeviceChoice> parse_devices(std::string_view text);
std::vector<Cidr> parse_subnets(std::string_view text);
std::vector<InterfaceChoice> parse_interfaces(std::string_view text);
int parse_gid_index(std::string_view text);
int parse_pkey(std::string_view text);
int parse_service_level(std::string_view text);
int parse_traffic_class(std::string_view text);
// Returns the traffic class, marked as capable of ECN.
int parse_dscp(std::string_view text);

}  // namespace railmpi
