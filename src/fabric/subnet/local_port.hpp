// This host's InfiniBand ports as libibumad shows them, which takes no verbs device.
#pragma once

#include "base/error.hpp"
#include "fabric/findings/catalogue.hpp"
#include "fabric/inventory/inventory.hpp"
#include "fabric/path_records/record.hpp"

namespace railmpi::fabric {

// Says why the subnet is out of reach. what() has the fix too.
class OutOfReach : public Error {
 public:
  OutOfReach(Cause cause, const std::string& message);

  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
};

struct LocalPort : paths::Source {
  LinkLayer link = LinkLayer::kInfiniband;
  PortState state = PortState::kDown;
};

// The InfiniBand ports that are `wanted`, or all if that is empty, with the active ones first.
// Throws OutOfReach if there is none, and Error if no name is that of a port.
std::vector<LocalPort> infiniband_ports(std::span<const DeviceChoice> wanted);

}  // namespace railmpi::fabric
