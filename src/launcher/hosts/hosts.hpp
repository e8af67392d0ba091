// Lists of hosts, as people type them after --host and save them in hostfiles.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi::launcher {

inline constexpr int kMostRanks = 1 << 22;
inline constexpr std::size_t kLargestHostfile = std::size_t{64} << 20;

// A node of the Slurm job in which we run.
struct SlurmNode {
  std::string name;
  // Those of srun that ask for all that the job has there.
  std::vector<std::string> options;

  bool operator==(const SlurmNode&) const = default;
};

struct Host {
  std::string name;  // in lower case; an address in its usual form
  std::string user;  // empty unless given
  // Zero if a list gave none, and the command line is to decide.
  int slots = 1;
  // The name as it was written, since ssh's config tells capitals from small letters.
  std::string spelling{};
  // If it is reached through srun.
  std::optional<SlurmNode> slurm{};
  // The most ranks that it may get, however full the others are.
  int most_slots = kMostRanks;
  // For ssh, unless zero.
  int port = 0;
  // The name or address at which its ranks take TCP connections, unless empty.
  std::string interface_host{};

  // As ssh and --host take it.
  std::string login() const;

  bool operator==(const Host&) const = default;
};

// Names go to ssh as arguments, and it may hand them to a shell, so they must look like nothing
// else.
bool is_plain_name(std::string_view name);

// One line of a hostfile, not empty. `slots` stands in if it gives none.
Host parse_host(std::string_view line, int slots = 1);

// Each gives one Host for each entry, repeats included, and at least one. An entry may be a range,
// such as node[01-04].
std::vector<Host> parse_host_list(std::string_view list, int slots = 1);
std::vector<Host> parse_hostfile(std::string_view contents, std::string_view file_name,
                                 int slots = 1);
std::vector<Host> read_hostfile(const std::string& path);
std::vector<Host> read_hostfile_with_slots(const std::string& path, int slots);

}  // namespace railmpi::launcher
