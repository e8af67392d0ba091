// When a task crashes, Slurm's PMI-1 server lets the others wait for it until the time limit. A
// rank cannot report its own SIGKILL, so it leaves a shell behind that does.
#pragma once

#include "base/handles.hpp"
#include "base/non_copyable.hpp"

namespace railmpi::bootstrap {

// Aborts the job if this process ends before the guard is destroyed. Where there is no shell, as in
// some containers, it does nothing.
class CrashGuard : NonCopyable {
 public:
  CrashGuard(int pmi_socket, int rank);
  ~CrashGuard();

 private:
  Fd lifeline_;
};

}  // namespace railmpi::bootstrap
