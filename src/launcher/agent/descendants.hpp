// The processes that descend from an agent: its ranks, and all that they have started.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "launcher/process.hpp"

namespace railmpi::launcher {

// How the agent started its ranks.
struct RankProcesses {
  // The rank of each process that has not exited yet.
  std::map<pid_t, int> running;
  // The process group of each rank, which may outlast it.
  std::map<int, pid_t> groups;
  // The inodes of the pipes that are the ranks' standard input.
  std::set<ino_t> inputs;
};

// A snapshot. It is empty where /proc is missing, or is another PID namespace's.
class Descendants {
 public:
  explicit Descendants(const RankProcesses& ranks);

  const std::map<pid_t, ProcessEntry>& all() const { return processes_; }
  // It, or a parent that is no rank, reads what another process of the job writes, as the `tee` of
  // a wrapper does. Such a process ends by itself, after the writer.
  bool is_filter(pid_t process) const;
  // Signals a rank's process group and its MPI program. A filter that would only die of the signal
  // is spared, and with `spare_wrappers` so is a parent of the process that the signal is meant
  // for.
  void signal_group(pid_t group, int number, bool spare_wrappers) const;

 private:
  bool reads_from_the_job(pid_t process) const;
  std::set<pid_t> strays_of(pid_t group, int number) const;

  const RankProcesses& ranks_;
  std::map<pid_t, ProcessEntry> processes_;
};

bool is_mpi_program(pid_t process);

// The pipe that is a process's standard input.
struct PipedInput {
  std::size_t unread = 0;
  // It is empty, and has no writer.
  bool has_ended = false;
};

PipedInput input_of(pid_t process);

}  // namespace railmpi::launcher
