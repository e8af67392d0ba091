#include "bootstrap/bootstrap.hpp"

#include <climits>
#include <cstdlib>

#include "base/log.hpp"
#include "base/text.hpp"
#include "bootstrap/agent_protocol.hpp"
#include "bootstrap/clients.hpp"

namespace railmpi::bootstrap {
namespace {

// Each of those processes would become a job of one rank, and compute the wrong thing in silence.
void refuse_other_launchers() {
  for (const char* variable : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* size = std::getenv(variable);
    if (size != nullptr && parse_integer(size, 2, INT_MAX)) {
      fail("another launcher started this process as one of {} ({} is set); use RailMPI's mpiexec",
           size, variable);
    }
  }
}

}  // namespace

void Bootstrap::ask(const Question& question, const OnReply& on_reply) {
  const bool spawns = question.topic == Topic::kSpawn;
  on_reply(Reply::of({spawns ? ErrorClass::kSpawn : ErrorClass::kUnsupportedOperation,
                      "this needs a job that RailMPI's mpiexec started"}));
}

std::unique_ptr<Bootstrap> join(EventLoop& loop, const Settings& settings) {
  const char* ticket = std::getenv(kAgentVariable);
  if (ticket != nullptr && *ticket != '\0') {
    if (auto rank = join_agent(loop, ticket)) return rank;
    // A rank started this program. The report that the variables ask for is that rank's job's.
    return make_singleton({});
  }
  refuse_other_launchers();
  for (const std::string& warning : check_variable_names()) log_line(warning);
  return make_singleton(settings);
}

}  // namespace railmpi::bootstrap
