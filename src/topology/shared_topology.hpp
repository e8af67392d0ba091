// For ranks that have no agent to ask. The first on a host to need the topology discovers it and
// leaves it in shared memory for the others, so a job that never needs it does not load hwloc.
#pragma once

#include "base/system/shared_memory.hpp"
#include "topology/topology.hpp"

namespace railmpi {

// One rank of the host makes it, keeps it, and tells the others its id. If the host has no segment
// to spare, the id leads nowhere.
SharedSegment make_topology_segment();

// A rank that cannot reach the segment, as from another IPC namespace, asks hwloc itself.
HostTopology shared_topology(int segment_id);

}  // namespace railmpi
