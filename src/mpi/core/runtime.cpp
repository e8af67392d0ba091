#include "mpi/core/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>

#include "base/log.hpp"
#include "bootstrap/abort.hpp"
#include "mpi/comm/comm.hpp"
#include "mpi/comm/context.hpp"
#include "mpi/core/environment.hpp"
#include "mpi/core/info.hpp"
#include "mpi/core/last_barrier.hpp"
#include "mpi/core/self_report.hpp"
#include "mpi/dynamic/spawn.hpp"
#include "mpi/io/access.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {
namespace {

using bootstrap::Use;

enum class Phase : std::uint8_t { kBefore, kRunning, kFinalizing, kAfter };

// Any thread may ask at any time whether MPI has started or ended.
constinit std::atomic<Phase> phase = Phase::kBefore;
constinit ThreadLevel world_level = ThreadLevel::kSingle;
constinit std::optional<std::thread::id> main_thread;

// Set when the first engine starts.
constinit std::optional<int> world_rank;
constinit bool other_threads_expected = false;
constinit Lasting<std::vector<bootstrap::Traffic>> earlier_traffic;
// The process that has an exit handler waiting. A child of it inherits the handler.
constinit pid_t stops_at_exit = 0;

engine::Turns& turns() {
  static Lasting<engine::Turns> turns;
  return *turns;
}

void predefine_comm(Handle handle, std::string name, engine::PeerList peers,
                    engine::ContextId context) {
  const Ref<Comm> comm = make<Comm>(make<Group>(std::move(peers)), Ref<Group>(), context,
                                    *find<Errhandler>(dialect().errors_are_fatal));
  comm->name = std::move(name);
  comm->predefine(handle);
}

void start_engine(Use use) {
  auto starting = std::make_unique<Runtime>();
  starting->use = use;
  {
    const engine::Gate::Entry entry(starting->gate);
    starting->engine = &starting->process.emplace(starting->gate, use).engine();
    starting->peer = starting->engine->self();
    report_status_when_asked(*starting->process);
    world_rank = static_cast<int>(starting->process->bootstrap().job().self.rank);
  }
  // What is left of an earlier engine's must not reach this one.
  Comm::registry->vacate_all();
  runtime = starting.release();
}

void note_use(Use use) {
  if (std::exchange(runtime->use, use) == use) return;
  const EngineAccess engine;
  bootstrap::Bootstrap& launcher = runtime->process->bootstrap();
  if (launcher.sees_ranks_off()) {
    launcher.note_use(use,
                      use == Use::kNone ? engine->traffic() : std::vector<bootstrap::Traffic>());
  } else if (use == Use::kWorld) {
    engine->expect_neighbour();
  }
}

void stop_engine() {
  {
    const EngineAccess engine;
    if (runtime->use == Use::kNone && runtime->process->bootstrap().sees_ranks_off()) {
      engine->stop();
    } else {
      engine->finish();
    }
    file::stop_serving_files();
    request_pool->drop_abandoned();
    *earlier_traffic = traffic_so_far();
    runtime->process.reset();
  }
  one_caller = false;
  delete std::exchange(runtime, nullptr);
}

// Without our launcher a rank cannot slip away, so it serves the others until they are done too.
void await_other_ranks(int status) {
  EngineAccess()->take_leave([status] {
    if (status == 0 || initialized()) return;
    end_job(status, "it exited without calling MPI_Init, where other ranks wait for it");
  });
  while (pass_last_barrier(false)) continue;
}

void stop_at_exit(int status, void* /*unused*/) {
  if (std::exchange(stops_at_exit, 0) != getpid()) return;
  const Turn turn("exit");
  if (runtime == nullptr || users != 0) return;
  runtime->stopping = true;
  try {
    if (!runtime->process->bootstrap().sees_ranks_off()) await_other_ranks(status);
    stop_engine();
  } catch (const std::exception& error) {
    end_job(1, error.what());
  }
}

void describe_environment() {
  Info& info = *find<Info>(dialect().info_env);
  info.entries = info_create_env({})->entries;
  info.set("maxprocs", std::to_string(runtime->engine->job_peers().size()));
  info.set("thread_level", thread_level_name(world_level));
}

}  // namespace

void Turn::take(const char* call) {
  turns().take(call);
  latest_call.store(call, std::memory_order_relaxed);
}

void Turn::give_back() { turns().give_back(); }

const char* own_call() {
  return one_caller ? latest_call.load(std::memory_order_relaxed) : turns().call();
}

void set_own_call(const char* name) {
  if (!one_caller) turns().call() = name;
  latest_call.store(name, std::memory_order_relaxed);
}

engine::Turns::Pause pause_turn() { return engine::Turns::Pause(turns()); }

void fail_not_running() {
  if (initialized()) fail("MPI_Finalize has already been called");
  fail("MPI_Init has not been called{}", world_rank ? ", and no session is open" : "");
}

std::string on_this_rank() { return world_rank ? fmt::format(" on rank {}", *world_rank) : ""; }

void end_job(int status, std::string_view reason) {
  if (runtime != nullptr) {
    const EngineAccess engine;
    runtime->process->bootstrap().abort(status, reason);
  }
  bootstrap::flush_program_output();
  if (world_rank) {
    log_line(bootstrap::abort_line(*world_rank, get_processor_name(), status, reason));
  } else {
    log_line(reason.empty() ? fmt::format("MPI_Abort was called with code {}", status) : reason);
  }
  std::_Exit(bootstrap::abort_status(status));
}

std::string thread_level_name(ThreadLevel level) {
  constexpr std::string_view kLevels[] = {"SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"};
  return fmt::format("MPI_THREAD_{}", kLevels[static_cast<int>(level)]);
}

std::optional<ThreadLevel> level_of_lone_caller() {
  if (!one_caller) return std::nullopt;
  return phase == Phase::kRunning ? world_level : ThreadLevel::kSingle;
}

void expect_other_threads() { other_threads_expected = true; }

void add_user(Use use, bool threads_take_turns) {
  if (runtime == nullptr) start_engine(use);
  if (runtime->stopping) fail("another thread is ending MPI");
  if ((threads_take_turns || other_threads_expected) && !std::exchange(runtime->shared, true)) {
    const EngineAccess engine;
    runtime->process->share_among_threads(turns());
  }
  note_use(std::max(use, runtime->use));
  ++users;
  one_caller = !runtime->shared;
}

void remove_user() {
  if (users == 1) file::complete_accesses();
  if (--users != 0) return;
  if (runtime->process->bootstrap().sees_ranks_off()) {
    ++runtime->settling;
    EngineAccess()->settle();
    if (--runtime->settling != 0 || users != 0) return;
  }
  note_use(Use::kNone);
  one_caller = false;
  if (std::exchange(stops_at_exit, getpid()) == 0) on_exit(stop_at_exit, nullptr);
}

std::vector<bootstrap::Traffic> traffic_so_far() {
  std::vector<bootstrap::Traffic> traffic = *earlier_traffic;
  if (runtime == nullptr) return traffic;
  const EngineAccess engine;
  for (bootstrap::Traffic& row : engine->traffic()) traffic.push_back(std::move(row));
  return traffic;
}

void init() { init_thread(ThreadLevel::kSingle); }

ThreadLevel init_thread(ThreadLevel required) {
  if (finalized()) fail_not_running();
  if (initialized()) fail("MPI_Init has already been called");
  add_user(Use::kWorld, required == ThreadLevel::kMultiple);
  world_level = required;
  main_thread = std::this_thread::get_id();

  const EngineAccess engine;
  predefine_comm(dialect().comm_world, "MPI_COMM_WORLD", engine->job_peers(), kWorldContext);
  predefine_comm(dialect().comm_self, "MPI_COMM_SELF", {engine->self(), 1}, kSelfContext);
  describe_environment();
  phase = Phase::kRunning;
  meet_parent();
  return world_level;
}

void finalize() {
  if (!initialized()) fail("MPI_Init has not been called");
  if (phase != Phase::kRunning) fail_not_running();
  phase = Phase::kFinalizing;
  // Libraries clean up in these callbacks, so all of MPI still works in them.
  try {
    find<Comm>(dialect().comm_self)->delete_attributes();
    find<Comm>(dialect().comm_world)->delete_attributes();
  } catch (...) {
    phase = Phase::kRunning;
    throw;
  }
  if (users == 1) file::complete_accesses();
  // While any rank has a session open, every engine must stay for the others to meet it.
  const bool has_sessions = users > 1;
  if (has_sessions) note_use(Use::kSessions);
  runtime->stopping = !has_sessions;
  if (pass_last_barrier(has_sessions)) {
    runtime->stopping = false;
    Comm::registry->vacate(dialect().comm_world);
    Comm::registry->vacate(dialect().comm_self);
    note_use(Use::kSessions);
    remove_user();
  } else {
    users = 0;
    stop_engine();
  }
  phase = Phase::kAfter;
}

bool initialized() { return phase != Phase::kBefore; }

bool finalized() { return phase == Phase::kAfter; }

ThreadLevel query_thread() { return world_level; }

bool is_thread_main() { return std::this_thread::get_id() == main_thread; }

}  // namespace railmpi::mpi
