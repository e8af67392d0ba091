#include "mpi/comm.hpp"

#include <algorithm>

#include "mpi/error_codes.hpp"
#include "mpi/runtime.hpp"
#include "mpi/status.hpp"

namespace railmpi::mpi {
namespace {

// The program is given these attributes' addresses.
int* predefined_attribute(CommKey key) {
  static int tag_ub = kMaxTag;
  static int io = dialect().any_source;
  static int host = dialect().proc_null;
  static int wtime_is_global = 0;
  static int appnum = runtime->process->bootstrap().job().app_number;
  static int universe_size = runtime->process->bootstrap().job().universe_size;
  switch (key) {
    case CommKey::kTagUb: return &tag_ub;
    case CommKey::kIo: return &io;
    case CommKey::kHost: return &host;
    case CommKey::kWtimeIsGlobal: return &wtime_is_global;
    case CommKey::kAppnum: return &appnum;
    case CommKey::kUniverseSize: return &universe_size;
    case CommKey::kLastusedcode: break;
  }
  return &last_used_code();
}

}  // namespace

Comm::Comm(Ref<Group> local, Ref<Group> remote, engine::ContextId context, Errhandler& errhandler)
    : ErrorOwner(kSpecies, *registry, errhandler),
      team{.engine = runtime->engine,
           .context = context + 1,
           .rank = group_rank(*local),
           .local = &local->peers(),
           .remote = remote ? &remote->peers() : nullptr},
      context_(context),
      local_(std::move(local)),
      remote_(std::move(remote)) {
  const engine::PeerList& partners = inter() ? *team.remote : *team.local;
  first_peer_ = partners[0];
  if (partners != engine::PeerList(first_peer_, partner_count_)) scattered_ = &partners;
}

Group& Comm::remote() const {
  if (!inter()) fail(ErrorClass::kComm, "communicator {:#x} is not an intercommunicator", handle());
  return *remote_;
}

void Comm::require_intra() const {
  if (inter()) fail(ErrorClass::kComm, "communicator {:#x} is an intercommunicator", handle());
}

const Cartesian& Comm::grid() const {
  if (!cartesian) {
    fail(ErrorClass::kTopology, "communicator {:#x} has no Cartesian topology", handle());
  }
  return *cartesian;
}

Ref<Group> comm_group(const Comm& comm) { return Ref(comm.local()); }

int comm_remote_size(const Comm& comm) { return comm.remote().size(); }

Ref<Group> comm_remote_group(const Comm& comm) { return Ref(comm.remote()); }

Comparison comm_compare(const Comm& left, const Comm& right) {
  if (&left == &right) return Comparison::kIdent;
  if (left.inter() != right.inter()) return Comparison::kUnequal;
  const Comparison local = group_compare(left.local(), right.local());
  const Comparison remote = left.inter() ? group_compare(left.remote(), right.remote()) : local;
  return std::max({Comparison::kCongruent, local, remote});
}

void comm_set_name(Comm& comm, std::string_view name) { comm.name = name; }

std::string_view comm_get_name(const Comm& comm) { return comm.name; }

// No hint changes what a communicator does, and MPI reports only the hints that are in use.
void comm_set_info(Comm& /*comm*/, const Info* /*hints*/) {}

Ref<Info> comm_get_info(const Comm& /*comm*/) { return make<Info>(); }

std::optional<void*> comm_get_attr(const Comm& comm, const Keyval& key) {
  if (key.builtin) return predefined_attribute(*key.builtin);
  return comm.attribute(key);
}

void comm_free(Comm& comm) {
  if (comm.predefined()) {
    fail(ErrorClass::kComm, "{} cannot be freed",
         comm.handle() == dialect().comm_world ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
  }
  const Ref<Comm> held(comm);
  comm.delete_attributes();
  comm.take_back();
}

}  // namespace railmpi::mpi
