// Which rank runs on which host.
#pragma once

#include <functional>
#include <span>

#include "launcher/command_line.hpp"

namespace railmpi::launcher {

struct Layout {
  // Those that have a rank, in the order of their first.
  std::vector<Host> hosts;
  // The one that needs no ssh.
  std::optional<int> local_host;
  std::vector<int> host_of_rank;
  std::vector<int> ranks_of_segment;
  int universe_size = 0;
};

struct ThisHost {
  std::string name;
  // Called only if the job's size depends on it.
  std::function<int()> count_slots;
  std::function<std::string()> user;
};

// Ranks fill each host's slots in turn, and start again at the first when all are full.
Layout lay_out(std::span<const Segment> segments, const ThisHost& this_host);

}  // namespace railmpi::launcher
