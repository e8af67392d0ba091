// What a rank publishes: for each port, where its handshakes are received.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "fabric/rail.hpp"

namespace railmpi::transport::verbs {

// A datagram queue pair belongs to one partition, so a port has one for each.
struct Partition {
  std::uint16_t pkey_index = 0;
  std::uint32_t mailbox = 0;
};

struct PortEntry {
  std::string device;
  int number = 0;
  bool needs_grh = false;
  std::uint16_t lid = 0;
  std::vector<Partition> partitions;
  std::uint16_t cm_port = 0;
  // Why it has neither.
  std::string problem;
};

Bytes write_endpoint_address(const std::vector<PortEntry>& ports);

// `mailbox` and `cm_port` are zero where the rank cannot be reached that way.
struct Contact {
  std::uint32_t mailbox = 0;
  bool needs_grh = false;
  std::uint16_t lid = 0;
  std::uint16_t cm_port = 0;
};

// Throws, with the reason, if the address's rank cannot be reached at `end`.
Contact find_contact(ByteView endpoint_address, const fabric::RdmaEnd& end);

}  // namespace railmpi::transport::verbs
