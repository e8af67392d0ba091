// mpiexec's arguments: [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "launcher/hosts/allocation.hpp"
#include "launcher/hosts/rank_file.hpp"
#include "launcher/output/output_choices.hpp"
#include "launcher/protocol.hpp"

namespace railmpi::launcher {

// Whose reading wins where launchers read one option in different ways.
enum class Family : std::uint8_t { kOwn, kMpirun, kOpenMpi, kHydra };

// By the name under which mpiexec was started.
Family family_of(std::string_view program);

// How the ranks that the hosts have been dealt are numbered.
enum class Numbering : std::uint8_t { kAsDealt, kHostByHost, kInTurns };

// So many for each `part` that this host has.
struct PerPart {
  int count = 0;
  Part part = Part::kHost;

  bool operator==(const PerPart&) const = default;
};

// How one program's ranks are dealt to hosts.
struct Placement {
  // Each host's slots, whatever its list says. A count of zero leaves them.
  PerPart slots;
  // Unless its count is zero, each host in turn gets so many ranks, rather than all its slots.
  PerPart turn;
  Numbering numbering = Numbering::kAsDealt;

  bool operator==(const Placement&) const = default;
};

// How the job reads its lists of hosts.
struct HostRules {
  enum class Sorting : std::uint8_t { kNone, kFewestSlotsFirst, kMostSlotsFirst };

  // For a host that a list names once, without a number.
  PerPart default_slots{1, Part::kHost};
  // A host that is named again gets those slots at that place, rather than with its first ones.
  bool keeps_order = false;
  Sorting sorting = Sorting::kNone;
  bool avoids_this_host = false;
  bool may_oversubscribe = true;
  std::optional<RankFile> rank_file;
  std::optional<int> universe_size;
};

// A program and the options just before it, as typed.
struct Segment {
  std::optional<int> ranks;
  std::vector<Host> hosts;
  // They are the whole job's, so earlier programs have taken some of their slots.
  bool shares_hosts = false;
  Placement placement;
  Pinning pinning;
  // NAME=VALUE. Those of the first segment hold for all, except for its own.
  std::vector<std::string> variables;
  std::vector<std::string> own_variables;
  Forwarding forwarding;
  // The first segment's holds for the others too, unless it is its own.
  std::string directory;
  bool directory_is_own = false;
  std::string search_path;
  std::vector<std::string> command;
};

// What mpiexec prints before the job starts.
struct Displays {
  bool allocation = false;
  bool map = false;
  bool rank_map = false;
  bool topology = false;
};

struct CommandLine {
  enum class Action : std::uint8_t { kRun, kHelp, kVersion, kCatalogue };

  Action action = Action::kRun;
  Settings settings;
  // The flags that ranks act on, as NAME=VALUE.
  std::vector<std::string> rank_variables;
  // What starts the agents: ssh, fork, slurm, pbs, lsf or sge. If empty, the environment decides.
  std::string launcher;
  // They follow "ssh" if the settings name no other command.
  std::string ssh_arguments;
  // For mpiexec's own TCP connections, as --tcp-interface takes them.
  std::string own_interfaces;
  // The ranks get the variable by which build tools know MPICH's launcher.
  bool poses_as_hydra = false;
  HostRules host_rules;
  DefaultHostfile default_hostfile;
  std::vector<Segment> segments;
  // An installation whose bin and lib go first in the ranks' search paths.
  std::string prefix;
  std::vector<RankRange> input_ranks{{0, 0}};
  OutputChoices output;
  Displays displays;
  // "-" is standard output, and "+" standard error.
  std::string pid_file;
  bool launches = true;
  // A rank that fails outside MPI does not end the others.
  bool outlives_failures = false;
  // For the user, though the job can run.
  std::vector<std::string> remarks;
  // The same, if it may use other hosts.
  std::vector<std::string> remarks_on_other_hosts;
};

// Flags override other launchers' variables, and `settings`.
CommandLine parse_command_line(std::span<const std::string> arguments, Settings settings,
                               Family family = Family::kOwn);

}  // namespace railmpi::launcher
