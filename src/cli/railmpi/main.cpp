#include "cli/command.hpp"

int main(int argc, char** argv) {
  using namespace railmpi::cli;
  const Command railmpi{
      .name = "railmpi",
      .summary = "Shows and checks the networks that RailMPI's jobs use.",
      .subcommands = {},
  };
  return dispatch(railmpi, {argv + 1, argv + argc});
}
