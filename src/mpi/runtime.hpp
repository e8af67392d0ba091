// The state between MPI_Init and MPI_Finalize.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "collective/schedule.hpp"
#include "engine/process.hpp"
#include "mpi/send_buffer.hpp"

namespace railmpi::mpi {

enum class ThreadLevel : std::uint8_t { kSingle, kFunneled, kSerialized, kMultiple };

struct Runtime {
  engine::Gate gate;
  // Requests and schedules that never finished must outlive the engine.
  collective::SchedulePool schedules;
  SendBuffer send_buffer;
  std::optional<engine::Process> process;
  engine::Engine* engine = nullptr;

  engine::PeerId peer = 0;
  // No communicator of this process has used this context, or any above it.
  engine::ContextId next_context = 0;
  ThreadLevel thread_level = ThreadLevel::kSingle;
  std::thread::id main_thread = std::this_thread::get_id();
};

// Null while MPI is not running.
inline constinit Runtime* runtime = nullptr;

// True while MPI runs below MPI_THREAD_MULTIPLE. At other times any thread may call.
inline constinit std::atomic<bool> one_caller = false;

[[noreturn, gnu::cold]] void fail_not_running();

// Held by every entry point. While MPI runs below MPI_THREAD_MULTIPLE it is one test of a byte.
class Turn : Pinned {
 public:
  [[gnu::always_inline]] Turn() : alone_(one_caller.load(std::memory_order_acquire)) {
    if (!alone_) [[unlikely]] {
      take();
    }
  }
  [[gnu::always_inline]] ~Turn() {
    if (!alone_) [[unlikely]] {
      give_back();
    }
  }

  [[gnu::always_inline]] void require_running() const {
    if (!alone_ && runtime == nullptr) [[unlikely]] {
      fail_not_running();
    }
  }

 private:
  static void take();
  static void give_back();

  bool alone_;
};

// The engine, for as long as this call holds it.
class EngineAccess : Pinned {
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

void init();
ThreadLevel init_thread(ThreadLevel required);
void finalize();
bool initialized();
bool finalized();
ThreadLevel query_thread();
bool is_thread_main();

}  // namespace railmpi::mpi
