// Tells which launcher started this process. Launchers nest, and each leaves its variables behind.
#include "bootstrap/bootstrap.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/log.hpp"
#include "base/system/local_peer.hpp"
#include "base/text.hpp"
#include "bootstrap/agent/lost_ticket.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "bootstrap/clients.hpp"
#include "bootstrap/output/python_output.hpp"
#include "topology/topology.hpp"

namespace railmpi::bootstrap {
namespace {

// A rank sets this to its PMI variables. A program that it runs inherits both, and is no rank.
constexpr const char* kTakenVariable = "_RAILMPI_PMI_TAKEN";

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<int> number_variable(const char* name, int least, int most = INT_MAX) {
  return parse_integer(variable(name), least, most);
}

// An outer launcher's descriptor is closed by the inner one, and a rank's own when it runs a
// program.
std::optional<int> pmi1_socket() {
  const std::optional<int> fd = number_variable("PMI_FD", 0);
  struct stat status {};
  return fd && fstat(*fd, &status) == 0 && S_ISSOCK(status.st_mode) ? fd : std::nullopt;
}

std::string pmi_place() {
  std::string seat;
  for (const char* name : {"PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_PORT", "PMIX_NAMESPACE",
                           "PMIX_RANK", "SLURM_STEP_ID"}) {
    seat.append(variable(name)).append(",");
  }
  return seat;
}

// Each of those processes would become a job of one rank, and compute the wrong thing in silence.
void refuse_several_tasks() {
  const auto refuse = [](const char* name, std::string_view remedy) {
    if (const std::optional<int> size = number_variable(name, 2)) {
      fail(
          "this process is one of {} ({}), but has no PMI server through which to find the others; "
          "{}",
          *size, name, remedy);
    }
  };
  if (!variable("PMI_FD").empty()) {
    refuse("PMI_SIZE", "a wrapper must keep the descriptor that PMI_FD names open");
  }
  if (!variable("PMI_PORT").empty() && !variable("PMI_ID").empty()) {
    fail("PMI through a port is not supported; start Hydra without -pmi-port");
  }
  refuse("SLURM_STEP_NUM_TASKS", "add --mpi=pmix or --mpi=pmi2 to srun");
  refuse("FLUX_JOB_SIZE", "add -o pmi=simple to flux run");
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"}) {
    refuse(name, "use RailMPI's mpiexec, or a launcher that serves PMI-1 or PMIx");
  }
}

// Null for a process that is on its own.
std::unique_ptr<Pmi> open_pmi(EventLoop& loop) {
  if (const std::optional<int> socket = pmi1_socket()) {
    const std::optional<int> size = number_variable("PMI_SIZE", 1);
    const std::optional<int> rank = number_variable("PMI_RANK", 0, size.value_or(0) - 1);
    if (!rank) fail("PMI_FD is set, but PMI_RANK and PMI_SIZE do not name a rank");
    // A server serves one program, and the shell of `srun --pty bash` runs many.
    return size == 1 ? nullptr : open_pmi1(loop, *socket, *rank, *size);
  }
  if (!variable("PMIX_NAMESPACE").empty()) return open_pmix(loop);
  refuse_several_tasks();
  return nullptr;
}

// Empty unless mpiexec started this process, or one of its parents.
std::string find_ticket() {
  if (const std::string_view ticket = variable(kAgentVariable); !ticket.empty()) {
    return std::string(ticket);
  }
  // A rank may have started another launcher.
  const std::optional<int> socket = pmi1_socket();
  if (socket && LocalPeer::behind(*socket).process != getsid(0)) return {};
  return variable("PMIX_NAMESPACE").empty() ? ask_for_lost_ticket() : "";
}

}  // namespace

void Bootstrap::ask(const Question& question, const OnReply& on_reply) {
  if (question.topic == Topic::kTopology) {
    return on_reply(Reply::from([] { return discover_topology().pack(); }));
  }
  const bool spawns = question.topic == Topic::kSpawn;
  on_reply(Reply::of({spawns ? ErrorClass::kSpawn : ErrorClass::kUnsupportedOperation,
                      "this needs a job that RailMPI's mpiexec started"}));
}

void Bootstrap::announce(const RailNews& news) { log_line(news.line); }

std::unique_ptr<Bootstrap> join(EventLoop& loop, const Settings& settings, Use use) {
  if (const std::string ticket = find_ticket(); !ticket.empty()) {
    // A program that this one runs is a job of its own, also on another MPI.
    unsetenv("PMI_FD");
    unsetenv(kOpenMpiStopVariable);
    setenv(kTakenVariable, pmi_place().c_str(), 1);
    complete_pythons_writes();
    if (auto rank = join_agent(loop, ticket, settings, use)) return rank;
    // A rank started this program. The report that the variables ask for is that rank's job's.
    return make_singleton(loop, {});
  }
  static pid_t joined_by_pmi = 0;
  if (joined_by_pmi == getpid()) {
    fail("MPI can start again after MPI_Finalize only under RailMPI's mpiexec");
  }
  if (variable(kTakenVariable) == pmi_place() && !pmi1_socket()) return make_singleton(loop, {});
  if (std::unique_ptr<Pmi> pmi = open_pmi(loop)) {
    if (pmi->place().size > 1) {
      joined_by_pmi = getpid();
      setenv(kTakenVariable, pmi_place().c_str(), 1);
      return join_pmi(loop, std::move(pmi), settings);
    }
    pmi->finalize();
  }
  for (const std::string& warning : check_variable_names()) log_line(warning);
  return make_singleton(loop, settings);
}

}  // namespace railmpi::bootstrap
