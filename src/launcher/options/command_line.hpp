// mpiexec's arguments: [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "launcher/hosts/hosts.hpp"

namespace railmpi::launcher {

enum class Part : std::uint8_t { kHost, kPackage, kNuma, kCore, kHwthread };

// How the ranks that the hosts have been dealt are numbered.
enum class Numbering : std::uint8_t { kAsDealt, kHostByHost, kInTurns };

// How ranks are dealt to hosts.
struct Placement {
  // Unless zero, each host has this many slots for each `part` that this host has.
  int ranks_per_part = 0;
  Part part = Part::kHost;
  // One rank to each host in turn, rather than all of a host's slots at once.
  bool in_turns = false;
  Numbering numbering = Numbering::kAsDealt;

  bool operator==(const Placement&) const = default;
};

// A program and the options just before it, as typed.
struct Segment {
  std::optional<int> ranks;
  std::vector<Host> hosts;
  Placement placement;
  // NAME=VALUE. Those of the first segment hold for all, except for its own.
  std::vector<std::string> variables;
  std::vector<std::string> own_variables;
  std::string directory;
  std::vector<std::string> command;
};

struct CommandLine {
  enum class Action : std::uint8_t { kRun, kHelp, kVersion };

  Action action = Action::kRun;
  Settings settings;
  // The flags that ranks act on, as NAME=VALUE.
  std::vector<std::string> rank_variables;
  // From --mca, as NAME=VALUE.
  std::vector<std::string> mca_parameters;
  // What starts the agents: ssh, fork, slurm, pbs, lsf or sge. If empty, the environment decides.
  std::string launcher;
  std::vector<Segment> segments;
  // For the user, though the job can run.
  std::vector<std::string> remarks;
};

// Flags override `settings`.
CommandLine parse_command_line(std::span<const std::string> arguments, Settings settings);

std::string help_text();

}  // namespace railmpi::launcher
