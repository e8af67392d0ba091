// Sessions. All of a process's share one engine, with each other and with MPI_Init.
#pragma once

#include <string_view>

#include "mpi/comm/group.hpp"
#include "mpi/core/errhandler.hpp"
#include "mpi/core/info.hpp"

namespace railmpi::mpi {

class Session final : public ErrorOwner {
 public:
  static constexpr Species kSpecies{HandleKind::kSession, ErrorClass::kSession, "session"};

  explicit Session(Errhandler& handler) : ErrorOwner(kSpecies, handler) {}

  const Ref<Info> hints_in_use = make<Info>();
};

Ref<Session> session_init(const Info* hints, Errhandler&);
void session_finalize(Session&);
Ref<Info> session_get_info(const Session&);

int session_get_num_psets(const Session&, const Info* hints);
std::string_view session_get_nth_pset(const Session&, const Info* hints, int n);
Ref<Info> session_get_pset_info(const Session&, std::string_view name);
Ref<Group> group_from_session_pset(const Session&, std::string_view name);

}  // namespace railmpi::mpi
