#include "mpi/core/peer_failure.hpp"

#include "mpi/comm/comm.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

// Where the context does not tell, any peer may be the source.
bool depends_on(const engine::Envelope& pattern, engine::PeerId peer) {
  const Comm* comm = LiveComm::with_context(pattern.context);
  if (comm == nullptr) return true;
  const auto has_peer = [peer](const Group& group) { return group.rank_of(peer) != kUndefined; };
  const Group& partners = comm->inter() ? comm->remote() : comm->local();
  // In a collective, any rank may have to hear from any other before it sends.
  if (pattern.context == comm->team.context) return has_peer(partners) || has_peer(comm->local());
  return pattern.source == kAnySource ? has_peer(partners) : comm->peer(pattern.source) == peer;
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

engine::FailurePolicy failure_policy() { return {depends_on, on_peer_failed}; }

void end_job_if_a_peer_failed() {
  if (runtime().peer_failure) end_job(1, runtime().peer_failure->reason);
}

}  // namespace railmpi::mpi
