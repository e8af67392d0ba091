#include "cli/command.hpp"
#include "cli/infiniband/fabric.hpp"
#include "cli/info.hpp"
#include "cli/plan.hpp"
#include "cli/status.hpp"

int main(int argc, char** argv) {
  using namespace railmpi::cli;
  const Command railmpi{
      .name = "railmpi",
      .summary = "Shows and checks the networks that RailMPI's jobs use.",
      .subcommands = {info_command(), plan_command(), fabric_command(), status_command()},
  };
  return dispatch(railmpi, {argv + 1, argv + argc});
}
