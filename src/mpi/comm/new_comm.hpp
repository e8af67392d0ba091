// The calls that make communicators. An empty result is MPI_COMM_NULL.
#pragma once

#include <functional>
#include <string_view>

#include "mpi/comm/comm.hpp"
#include "mpi/topo/hardware.hpp"

namespace railmpi::mpi {

struct Request;

Ref<Comm> comm_dup(Comm&);
Ref<Comm> comm_dup_with_info(Comm&, const Info* hints);
// The duplicate may be used when the request is complete.
std::pair<Ref<Comm>, Request&> comm_idup(Comm&, const Info* hints = nullptr);

Ref<Comm> comm_split(Comm&, int color, int key);
// Also keeps apart those that are not within reach of each other, which is an equivalence.
Ref<Comm> split_among(Comm&, int color, int key,
                      const std::function<bool(engine::PeerId)>& within_reach);
Ref<Comm> comm_create(Comm&, Group&);
Ref<Comm> first_ranks_of(Comm&, int size);
Ref<Comm> comm_create_group(Comm&, Group&, int tag);
Ref<Comm> comm_create_from_group(Group&, std::string_view tag, const Info* hints, Errhandler&);

// Only the leader asks for the bridge, and looks at the arguments after it.
Ref<Comm> intercomm_create(Comm& local, int leader, const std::function<Comm&()>& bridge,
                           int remote_leader, int tag);
// The remote group and its leader count only at the leader. Null is no valid group.
Ref<Comm> intercomm_create_from_groups(Group& local, int leader, const Group* remote,
                                       int remote_leader, std::string_view tag, const Info* hints,
                                       Errhandler&);
Ref<Comm> intercomm_merge(Comm&, bool high);

// Gives a new communicator, if there is one, its hints.
Ref<Comm> hinted(Ref<Comm>, const Info* hints);
// Takes the errors of a call that was to make a communicator with this handler, if that is one.
Ref<ErrorOwner> unborn_comm(Errhandler*);

}  // namespace railmpi::mpi
