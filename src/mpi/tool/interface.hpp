// What a tool holds between MPI_T_init_thread and MPI_T_finalize.
#pragma once

#include <optional>

#include "mpi/core/runtime.hpp"
#include "mpi/tool/catalogue.hpp"

namespace railmpi::mpi::tool {

// A handle. None is given twice, so a freed one is always known.
using Ticket = std::uintptr_t;
inline constexpr Ticket kAllHandles = 1;

// Counts the growth of a counter while it is started.
class Meter {
 public:
  explicit Meter(const Counter& counter) : counter_(&counter) {}

  void start();
  void stop();
  std::uint64_t read() const;
  // Returns what it read until now.
  std::uint64_t exchange(std::uint64_t value);

 private:
  const Counter* counter_;
  std::uint64_t counted_ = 0;
  // The counter's total when `counted_` was brought up to date. Empty while stopped.
  std::optional<std::uint64_t> mark_;
};

ThreadLevel init_thread(ThreadLevel required);
void finalize();
void require_open();

Ticket cvar_handle_alloc(int index);
void cvar_handle_free(Ticket);
const Control& control_of(Ticket);

Ticket pvar_session_create();
void pvar_session_free(Ticket session);
Ticket pvar_handle_alloc(Ticket session, int index);
void pvar_handle_free(Ticket session, Ticket);
Meter& meter_of(Ticket session, Ticket);
// These three take kAllHandles too.
void pvar_start(Ticket session, Ticket);
void pvar_stop(Ticket session, Ticket);
void pvar_reset(Ticket session, Ticket);

}  // namespace railmpi::mpi::tool
