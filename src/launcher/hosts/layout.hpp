// Which rank runs on which host.
#pragma once

#include <functional>
#include <span>

#include "base/bytes.hpp"
#include "launcher/hosts/allocation.hpp"
#include "launcher/options/command_line.hpp"

namespace railmpi::launcher {

// Each costs its agent three descriptors.
inline constexpr int kMostRanksPerHost = 16384;

struct Layout {
  // Those that have a rank, in the order of their first.
  std::vector<Host> hosts;
  // The one that needs no ssh.
  std::optional<int> local_host;
  std::vector<int> host_of_rank;
  std::vector<int> ranks_of_segment;
  int universe_size = 0;
  // Every host that was named, with its slots: where spawned jobs may run.
  std::vector<Host> pool;
  std::optional<int> local_in_pool;
};

struct ThisHost {
  std::string name;
  // Called only if the job's size depends on it.
  std::function<int()> count_slots;
  std::function<std::string()> user;
  std::function<int(Part)> count_parts{};
  Allocation allocation{};
};

// `name` is in lower case.
bool is_this_host(std::string_view name, std::string_view own_name);

Bytes pack_roster(const Layout& layout);
// For Launch::interface_hosts.
std::vector<std::string> interface_hosts_of(const Layout& layout);

// Ranks fill each host's slots in turn, and start again at the first when all are full.
Layout lay_out(std::span<const Segment> segments, const HostRules& rules,
               const ThisHost& this_host);

}  // namespace railmpi::launcher
