// mpiexec's arguments: [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "launcher/hosts.hpp"

namespace railmpi::launcher {

// A program and the options just before it, as typed.
struct Segment {
  std::optional<int> ranks;
  std::vector<Host> hosts;
  std::vector<std::string> variables;  // NAME=VALUE
  std::string directory;
  std::vector<std::string> command;
};

struct CommandLine {
  enum class Action : std::uint8_t { kRun, kHelp, kVersion };

  Action action = Action::kRun;
  Settings settings;
  // The flags that ranks act on, as NAME=VALUE.
  std::vector<std::string> rank_variables;
  std::vector<Segment> segments;
  // For the user, though the job can run.
  std::vector<std::string> remarks;
};

// Flags override `settings`.
CommandLine parse_command_line(std::span<const std::string> arguments, Settings settings);

std::string help_text();

}  // namespace railmpi::launcher
