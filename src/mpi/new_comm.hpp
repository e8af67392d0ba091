// The calls that make communicators. An empty result is MPI_COMM_NULL.
#pragma once

#include <functional>
#include <optional>

#include "mpi/comm.hpp"

namespace railmpi::mpi {

enum class SplitType : std::uint8_t { kShared, kHwUnguided, kHwGuided, kResourceGuided };

Ref<Comm> comm_dup(Comm&);
Ref<Comm> comm_dup_with_info(Comm&, const Info* hints);
Ref<Comm> comm_split(Comm&, int color, int key);
// No type is MPI_UNDEFINED.
Ref<Comm> comm_split_type(Comm&, std::optional<SplitType>, int key, const Info* hints);
Ref<Comm> comm_create(Comm&, Group&);
Ref<Comm> comm_create_group(Comm&, Group&, int tag);
// Only the leader asks for the bridge, and looks at the arguments after it.
Ref<Comm> intercomm_create(Comm& local, int leader, const std::function<Comm&()>& bridge,
                           int remote_leader, int tag);
Ref<Comm> intercomm_merge(Comm&, bool high);

}  // namespace railmpi::mpi
