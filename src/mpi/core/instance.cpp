#include "mpi/core/instance.hpp"

#include "mpi/coll/op.hpp"
#include "mpi/comm/context.hpp"
#include "mpi/p2p/probe.hpp"

namespace railmpi::mpi {

Instance::Instance(const Dialect& dialect) : dialect(dialect), context_claims(kFirstClaim) {
  instance = this;
  registry(HandleKind::kComm).reserve(dialect.comm_world);
  registry(HandleKind::kComm).reserve(dialect.comm_self);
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

Instance::~Instance() = default;

const Dialect& dialect() { return instance->dialect; }

}  // namespace railmpi::mpi
