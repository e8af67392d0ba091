#include "mpi/runtime.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/log.hpp"
#include "bootstrap/abort.hpp"
#include "mpi/comm.hpp"
#include "mpi/dynamic/spawn.hpp"
#include "mpi/environment.hpp"
#include "mpi/info.hpp"

namespace railmpi::mpi {
namespace {

enum class Phase : std::uint8_t { kBefore, kRunning, kFinalizing, kAfter };

// Any thread may ask at any time whether MPI has started or ended.
constinit std::atomic<Phase> phase = Phase::kBefore;
constinit int world_rank = 0;

engine::Turns& turns() {
  static Lasting<engine::Turns> turns;
  return *turns;
}

void predefine_comm(Handle handle, std::string name, engine::PeerList peers) {
  const Ref<Comm> comm =
      make<Comm>(make<Group>(std::move(peers)), Ref<Group>(), runtime->next_context,
                 *find<Errhandler>(dialect().errors_are_fatal));
  runtime->next_context += Comm::kContexts;
  comm->name = std::move(name);
  comm->predefine(handle);
}

void describe_environment(const bootstrap::Job& job) {
  constexpr std::string_view kLevels[] = {"SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"};
  Info& info = *find<Info>(dialect().info_env);
  info.set("command", program_invocation_name);
  info.set("maxprocs", std::to_string(job.size));
  info.set("thread_level",
           fmt::format("MPI_THREAD_{}", kLevels[static_cast<int>(runtime->thread_level)]));
}

}  // namespace

void Turn::take() { turns().take(); }

void Turn::give_back() { turns().give_back(); }

void fail_not_running() {
  fail("{}",
       initialized() ? "MPI_Finalize has already been called" : "MPI_Init has not been called");
}

std::string on_this_rank() { return initialized() ? fmt::format(" on rank {}", world_rank) : ""; }

void end_job(int status, std::string_view reason) {
  if (runtime != nullptr) {
    const EngineAccess engine;
    runtime->process->bootstrap().abort(status, reason);
  }
  static_cast<void>(std::fflush(nullptr));
  if (initialized()) {
    log_line(bootstrap::abort_line(world_rank, get_processor_name(), status, reason));
  } else {
    log_line(reason.empty() ? fmt::format("MPI_Abort was called with code {}", status) : reason);
  }
  std::_Exit(bootstrap::abort_status(status));
}

void init() { init_thread(ThreadLevel::kSingle); }

ThreadLevel init_thread(ThreadLevel required) {
  if (finalized()) fail_not_running();
  if (initialized()) fail("MPI_Init has already been called");
  auto starting = std::make_unique<Runtime>();
  {
    const engine::Gate::Entry entry(starting->gate);
    starting->engine = &starting->process.emplace(starting->gate).engine();
  }
  runtime = starting.release();
  runtime->thread_level = required;
  if (required == ThreadLevel::kMultiple) runtime->process->share_among_threads(turns());

  const EngineAccess engine;
  const bootstrap::Job& job = runtime->process->bootstrap().job();
  runtime->peer = engine->self();
  world_rank = static_cast<int>(job.self.rank);
  predefine_comm(dialect().comm_world, "MPI_COMM_WORLD", engine->job_peers());
  predefine_comm(dialect().comm_self, "MPI_COMM_SELF", {engine->self(), 1});
  describe_environment(job);
  phase = Phase::kRunning;
  one_caller = required != ThreadLevel::kMultiple;
  meet_parent();
  return runtime->thread_level;
}

void finalize() {
  if (phase.exchange(Phase::kFinalizing) == Phase::kFinalizing) fail_not_running();
  // Libraries clean up in these callbacks, so all of MPI still works in them.
  try {
    find<Comm>(dialect().comm_self)->delete_attributes();
    find<Comm>(dialect().comm_world)->delete_attributes();
  } catch (...) {
    phase = Phase::kRunning;
    throw;
  }
  {
    const EngineAccess engine;
    engine->finish();
    runtime->process.reset();
  }
  one_caller = false;
  delete std::exchange(runtime, nullptr);
  phase = Phase::kAfter;
}

bool initialized() { return phase != Phase::kBefore; }

bool finalized() { return phase == Phase::kAfter; }

ThreadLevel query_thread() { return runtime->thread_level; }

bool is_thread_main() { return std::this_thread::get_id() == runtime->main_thread; }

}  // namespace railmpi::mpi
