#include "cli/bench/bench.hpp"
#include "cli/command.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/infiniband/fabric.hpp"
#include "cli/infiniband/paths.hpp"
#include "cli/info.hpp"
#include "cli/plan.hpp"
#include "cli/run.hpp"
#include "cli/status.hpp"

int main(int argc, char** argv) {
  using namespace railmpi::cli;
  if (argc == 2 && argv[1] == kProbeArgument) return run_probe();
  const Command railmpi{
      .name = "railmpi",
      .summary = "Shows and checks the networks that RailMPI's jobs use.",
      .subcommands = {info_command(), plan_command(), doctor_command(), fabric_command(),
                      paths_command(), status_command(), bench_command(), run_command()},
  };
  return dispatch(railmpi, {argv + 1, argv + argc});
}
