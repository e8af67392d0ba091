// How a disk is waited for, so that it holds up no other thread and the service thread goes on.
#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi::file {

// Does the work on the calling thread, while others may use the library. The work touches neither
// the engine nor a count of references.
template <typename Work>
auto on_disk(Work&& work) {
  const Unlocked unlocked;
  return work();
}

struct Job {
  // On a worker thread, under the rules of on_disk(). It throws nothing.
  std::function<void()> work;
  // In a later progress step of the program's.
  std::function<void()> done;
};

// One file's jobs, which are done in order by threads that all files share.
class Backlog : NonCopyable {
 public:
  void add(dev_t device, Job);
  void drain() const;
  // When it is drained and the file closes. The threads end with the last file that has used them.
  void retire();

  static bool all_done();
  // Ends the threads, until the next job.
  static void stop_workers();

 private:
  friend class Workers;

  bool enrolled_ = false;
  std::size_t unfinished_ = 0;
  // These two are under the workers' mutex.
  std::deque<Job> waiting_;
  bool scheduled_ = false;
};

}  // namespace railmpi::mpi::file
