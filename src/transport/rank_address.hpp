#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "config/settings.hpp"

namespace railmpi::transport {

// What a rank publishes: an opaque address for each provider that it has opened.
struct RankAddress {
  struct Entry {
    // In transport_names().
    std::uint8_t transport = 0;
    Bytes address;
    // Why there is no address, though the host has the hardware.
    std::string problem;
  };

  std::vector<Entry> entries;
  // The rank's index among those of its host.
  std::uint16_t place = 0;
  // A bit for each port of the host's inventory that is close to the rank's processors.
  std::uint32_t near_ports = 0;
  MulticastMode multicast = MulticastMode::kOff;
  // Tunables::digest()
  std::uint32_t tuning = 0;

  // Empty if the rank has not opened that transport.
  const Entry& of(std::string_view transport) const;

  Bytes encode() const;
  // Throws if its rank cannot work with one whose digest is `own_tuning`.
  static RankAddress decode(ByteView bytes, std::uint32_t own_tuning);
};

}  // namespace railmpi::transport
