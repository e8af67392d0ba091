// Which Ethernet priorities are lossless on an interface, and how it gives a packet its priority.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/bytes.hpp"

namespace railmpi::cli::doctor {

struct FlowControl {
  int priority_of(int service_level, int traffic_class) const {
    return trusts_dscp ? priority_of_dscp.at(traffic_class >> 2 & 63) : service_level & 7;
  }
  bool is_lossless(int priority) const { return (lossless >> priority & 1) != 0; }

  // A bit for each priority that has PFC.
  std::uint8_t lossless = 0;
  bool trusts_dscp = false;
  std::array<std::uint8_t, 64> priority_of_dscp{};
};

// Nothing unless the driver shows it, through the kernel's DCB interface.
std::optional<FlowControl> read_flow_control(const std::string& interface);
// From the attributes of the kernel's answer.
std::optional<FlowControl> parse_flow_control(ByteView attributes);

}  // namespace railmpi::cli::doctor
