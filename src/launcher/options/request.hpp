// A command line while its options and variables are being applied.
#pragma once

#include <map>

#include "launcher/environment.hpp"
#include "launcher/options/command_line.hpp"

namespace railmpi::launcher {

struct Request {
  using Layer = SettingChoice::Layer;

  // The hosts that one segment has from --host and from --hostfile.
  struct HostLists {
    std::vector<Host> named;
    std::vector<Host> listed;
    bool file_came_first = false;
  };

  Segment& segment() { return line.segments[segment_index]; }
  Pinning& pinning() { return segment().pinning; }
  HostLists& host_lists() { return lists_of_segment[segment_index]; }
  // It comes from mpiexec's environment, where a site may have put it for every job.
  bool is_inherited() const { return layer == Layer::kForeign; }

  // Sets one of our settings, unless a stronger source has.
  void choose(std::string_view setting, const std::string& value);
  // The strength of what chose it, if anything did.
  std::optional<Layer> layer_of(std::string_view setting) const;
  // Adds "NAME: text" to the remarks, once.
  void remark(std::string_view text);

  CommandLine line;
  Family family = Family::kOwn;
  // Ours, with what -x, -genv and --mca give to all ranks.
  Environment environment = Environment::of_this_process();

  // What is being applied: its name as it was written, its strength and its place.
  std::string name;
  Layer layer = Layer::kFlag;
  std::size_t segment_index = 0;
  bool is_from_file = false;
  // A remark on it is of no use to a job that stays on this host.
  bool is_for_other_hosts = false;

  // What is settled only when all has been read.
  std::map<std::size_t, HostLists> lists_of_segment;
  bool has_one_rank_per_line = false;
  // The variable that gives the slots of a bare name, if any does.
  std::string default_slots_name;
  std::string rank_file;
  CpuList::Numbers rank_file_numbers = CpuList::Numbers::kLogical;
  bool asks_for_no_binding = false;
  bool asks_for_width = false;
  // Unlike our own --ssh, it takes the arguments of any variable.
  std::string foreign_login_command;
  std::string login_agent;
  Layer login_agent_layer = Layer::kForeign;
  std::string login_arguments;
  std::string login_arguments_name;
  Layer login_arguments_layer = Layer::kForeign;
  bool stamps_time = false;
  // From --mca, as NAME=VALUE, and the names of those that mpiexec has dealt with.
  std::vector<std::string> mca_parameters;
  std::vector<std::string> handled_variables;
};

// Whether a switch's value turns it on, in any launcher's words. Throws if it is neither.
bool is_on(std::string_view value);

// A number from 1 to kMostRanks. `what` is the plural of what it counts.
int parse_count(std::string_view text, std::string_view what);

// "ppr:2:socket:PE=4" has four, in lower case but for what follows an '='.
std::vector<std::string> policy_words(std::string_view value);

// "socket", "l3cache" and the like, as any launcher writes them.
std::optional<Part> part_named(std::string_view name);

}  // namespace railmpi::launcher
