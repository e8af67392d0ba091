#pragma once

#include <string>

#include "base/bytes.hpp"
#include "config/settings.hpp"
#include "transport/shm/doorbell.hpp"

namespace railmpi::engine {

// How to reach one rank. A transport that it did not open has an empty address.
struct RankAddress {
  transport::shm::Doorbell::Address doorbell{};
  Bytes rdma;
  Bytes tcp;
  // Why `rdma` is empty though the host has a port.
  std::string rdma_problem;
  // Its index among the ranks of its host.
  std::uint16_t place = 0;
  // A bit for each port of the host's inventory that is close to the rank's processors.
  std::uint32_t near_ports = 0;
  MulticastMode multicast = MulticastMode::kOff;

  Bytes encode() const;
  static RankAddress decode(ByteView bytes);
};

}  // namespace railmpi::engine
