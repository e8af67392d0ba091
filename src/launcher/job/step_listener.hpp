// `sbatch --signal` and `scancel --signal` go to a job's steps, and not to its batch script. When
// no agent runs in a step, as on one node, this starts an agent without ranks in one, to hear them.
#pragma once

#include "launcher/hosts/layout.hpp"
#include "launcher/job/agent_link.hpp"

namespace railmpi::launcher {

class StepListener : NonCopyable {
 public:
  StepListener(EventLoop& loop, const Layout& layout, std::function<void(int number)> on_signal);

  void process_ended(pid_t process, int wait_status);
  // Ends the step in good order.
  void finish();

 private:
  void start();

  EventLoop& loop_;
  std::function<void(int)> on_signal_;
  std::optional<Timer> delay_;
  std::optional<AgentLink> link_;
};

}  // namespace railmpi::launcher
