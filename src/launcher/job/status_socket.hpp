// How `railmpi status` reaches mpiexec: a socket in the abstract namespace, which leaves no file
// behind. Each end talks only to a process of its own user.
#pragma once

#include <sys/types.h>

#include <list>

#include "launcher/job/inquiry.hpp"

namespace railmpi::launcher {

// Sends each caller one inspect::JobStatus. It reads nothing, so a caller cannot influence the job.
class StatusServer : NonCopyable {
 public:
  // Where no socket can be had, the job runs without.
  StatusServer(EventLoop& loop, Inquiry& inquiry);

 private:
  void accept_caller();
  void answer(const inspect::JobStatus& status);

  EventLoop& loop_;
  Inquiry& inquiry_;
  Fd listener_;
  std::optional<Watch> watch_;
  std::vector<Fd> waiting_;
  std::list<Outlet> answered_;
};

struct JobSocket {
  pid_t process = 0;
  std::string name;
};

// Those that claim to be this user's, by process id.
std::vector<JobSocket> find_jobs();
// Nothing if the job has ended meanwhile, or the socket is another user's.
std::optional<inspect::JobStatus> fetch_status(const JobSocket& job);

}  // namespace railmpi::launcher
