// This host's InfiniBand ports as libibumad shows them, which takes no verbs device.
#pragma once

#include "base/error.hpp"
#include "fabric/catalogue.hpp"
#include "fabric/inventory.hpp"

namespace railmpi::fabric {

// Says why the subnet is out of reach. what() has the fix too.
class OutOfReach : public Error {
 public:
  OutOfReach(Cause cause, const std::string& message);

  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
};

struct LocalPort {
  // "mlx5_0:1"
  std::string name() const;

  std::string device;
  int number = 0;
  LinkLayer link = LinkLayer::kInfiniband;
  PortState state = PortState::kDown;
  Address gid;
  std::uint16_t lid = 0;
  std::uint16_t sm_lid = 0;
  std::uint8_t sm_sl = 0;
  // The table up to its last entry in use.
  std::vector<std::uint16_t> pkeys;
};

// The InfiniBand ports that are `wanted`, or all if that is empty, with the active ones first.
// Throws OutOfReach if there is none, and Error if no name is that of a port.
std::vector<LocalPort> infiniband_ports(std::span<const DeviceChoice> wanted);

}  // namespace railmpi::fabric
