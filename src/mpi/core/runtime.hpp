// The state that MPI_Init and sessions share.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collective/schedule/schedule.hpp"
#include "engine/process.hpp"
#include "mpi/core/current_call.hpp"
#include "mpi/dynamic/ties.hpp"
#include "mpi/p2p/send_buffer.hpp"

namespace railmpi::mpi {

namespace window {
class Dispatcher;
}

enum class ThreadLevel : std::uint8_t { kSingle, kFunneled, kSerialized, kMultiple };

struct Runtime {
  engine::Gate gate;
  Tie::Index ties;
  // Requests and schedules that never finished must outlive the engine.
  collective::SchedulePool schedules;
  SendBuffer send_buffer;
  std::shared_ptr<window::Dispatcher> window_dispatcher;
  std::optional<engine::Process> process;
  engine::Engine* engine = nullptr;

  engine::PeerId peer = 0;
  // Threads take turns from now on.
  bool shared = false;
  bool stopping = false;
  // What the launcher has been told is open.
  bootstrap::Use use = bootstrap::Use::kNone;
  // Threads that have closed the last session, and wait for its messages to arrive.
  int settling = 0;
};

// Null while there is no engine.
inline constinit Runtime* runtime = nullptr;
// The open sessions, and one more between MPI_Init and MPI_Finalize. MPI runs while there is any.
inline constinit int users = 0;

// True while MPI runs below MPI_THREAD_MULTIPLE. At other times any thread may call.
inline constinit std::atomic<bool> one_caller = false;

[[noreturn, gnu::cold]] void fail_not_running();

// Held by every entry point. While MPI runs below MPI_THREAD_MULTIPLE it is one test of a byte,
// and one store.
class Turn : NonCopyable {
 public:
  [[gnu::always_inline]] explicit Turn(const char* call = "")
      : alone_(one_caller.load(std::memory_order_acquire)) {
    if (alone_) [[likely]] {
      latest_call.store(call, std::memory_order_relaxed);
    } else {
      take(call);
    }
  }
  [[gnu::always_inline]] ~Turn() {
    if (!alone_) [[unlikely]] {
      give_back();
    }
  }

  [[gnu::always_inline]] void require_running() const {
    if (!alone_ && users == 0) [[unlikely]] {
      fail_not_running();
    }
  }

 private:
  static void take(const char* call);
  static void give_back();

  bool alone_;
};

// Lets other threads in while a function of the program's runs, since it may wait for one of them.
engine::Turns::Pause pause_turn();

// The engine, for as long as this call holds it.
class EngineAccess : NonCopyable {
 public:
  [[gnu::always_inline]] EngineAccess() : engine_(*runtime->engine), entry_(runtime->gate) {}
  [[gnu::always_inline]] ~EngineAccess() = default;

  engine::Engine& operator*() const { return engine_; }
  engine::Engine* operator->() const { return &engine_; }

 private:
  engine::Engine& engine_;
  engine::Gate::Entry entry_;
};

// " on rank 3", or nothing before MPI_Init.
std::string on_this_rank();
// An empty `reason` stands for the program's own call of MPI_Abort.
[[noreturn]] void end_job(int status, std::string_view reason);

std::string thread_level_name(ThreadLevel);
// The level that MPI runs at, if that is too low for threads to take turns.
std::optional<ThreadLevel> level_of_lone_caller();
// Threads will take turns whichever level MPI starts at. Not for a lone caller.
void expect_other_threads();

// The first user starts the engine, which waits until every other rank has one or has exited.
void add_user(bootstrap::Use use, bool threads_take_turns);
// After the last, mpiexec lets the process leave at any time. The engine stays until it does, since
// other ranks may have sessions still.
void remove_user();
// What this process has sent, through all the engines that it has had.
std::vector<bootstrap::Traffic> traffic_so_far();

void init();
ThreadLevel init_thread(ThreadLevel required);
void finalize();
bool initialized();
bool finalized();
ThreadLevel query_thread();
bool is_thread_main();

}  // namespace railmpi::mpi
