#include "mpi/core/dialect.hpp"

#include "mpi/coll/op.hpp"
#include "mpi/comm/group.hpp"
#include "mpi/core/attributes.hpp"
#include "mpi/core/errhandler.hpp"
#include "mpi/core/info.hpp"
#include "mpi/datatype/datatypes.hpp"
#include "mpi/p2p/probe.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {
namespace {

constinit Dialect adopted{};

}  // namespace

void adopt(const Dialect& dialect) {
  adopted = dialect;
  request_pool->open();
  Comm::registry->reserve(dialect.comm_world);
  Comm::registry->reserve(dialect.comm_self);
  make<Group>(engine::PeerList())->predefine(dialect.group_empty);
  make<Info>()->predefine(dialect.info_env);
  make<Message>()->predefine(dialect.message_no_proc);
  make<Errhandler>(Errhandler::Action::kEndJob)->predefine(dialect.errors_are_fatal);
  make<Errhandler>(Errhandler::Action::kEndJob)->predefine(dialect.errors_abort);
  make<Errhandler>(Errhandler::Action::kReturn)->predefine(dialect.errors_return);
  for (const auto& [handle, type] : dialect.datatypes) predefine_datatype(handle, type);
  for (const auto& [handle, operation] : dialect.operations) make<Op>(operation)->predefine(handle);
  for (const auto& [handle, key] : dialect.comm_keys) make<Keyval>(key)->predefine(handle);
}

const Dialect& dialect() { return adopted; }

}  // namespace railmpi::mpi
