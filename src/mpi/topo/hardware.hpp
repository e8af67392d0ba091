// Splitting a communicator by the hardware that its processes share.
#pragma once

#include <optional>

#include "mpi/comm/comm.hpp"

namespace railmpi::mpi {

enum class SplitType : std::uint8_t { kShared, kHwUnguided, kHwGuided, kResourceGuided };

// No type is MPI_UNDEFINED. An unguided split names the resource that it chose in `hints`.
Ref<Comm> comm_split_type(Comm&, std::optional<SplitType>, int key, Info* hints);
// For each kind of resource, whether this process is confined to one instance.
Ref<Info> get_hw_resource_info();

}  // namespace railmpi::mpi
