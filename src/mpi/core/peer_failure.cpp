#include "mpi/core/peer_failure.hpp"

#include "mpi/comm/comm.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

// Where the context does not tell, any peer may be the source.
bool may_come_from(const engine::Envelope& pattern, engine::PeerId peer) {
  const Comm* comm = LiveComm::with_context(pattern.context);
  if (comm == nullptr) return true;
  // Between two groups, a collective's message may come from either.
  const bool is_ambiguous = comm->inter() && pattern.context == comm->team.context;
  if (pattern.source != kAnySource && !is_ambiguous) return comm->peer(pattern.source) == peer;
  const auto has_peer = [peer](const Group& group) { return group.rank_of(peer) != kUndefined; };
  return has_peer(comm->inter() ? comm->remote() : comm->local()) ||
         (is_ambiguous && has_peer(comm->local()));
}

void on_peer_failed(const std::string& reason) {
  const bool is_running = instance->phase == Instance::Phase::kRunning;
  const Comm* world = is_running ? find<Comm>(dialect().comm_world) : nullptr;
  if (world == nullptr || world->errhandler->action == Errhandler::Action::kEndJob)
    end_job(1, reason);
  if (runtime().peer_failure) return;
  runtime()
      .peer_failure.emplace(engine().loop(), reason)
      .grace.start(runtime().settings.term_grace);
}

}  // namespace

PeerFailure::PeerFailure(EventLoop& loop, std::string why)
    : reason(std::move(why)), grace(loop, end_job_if_a_peer_failed) {}

engine::FailurePolicy failure_policy() { return {may_come_from, on_peer_failed}; }

void end_job_if_a_peer_failed() {
  if (runtime().peer_failure) end_job(1, runtime().peer_failure->reason);
}

}  // namespace railmpi::mpi
