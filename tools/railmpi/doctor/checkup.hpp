// All that the doctor has found out.
#pragma once

#include "fabric/findings/catalogue.hpp"
#include "railmpi/doctor/pairs.hpp"
#include "railmpi/doctor/protocol.hpp"

namespace railmpi::cli::doctor {

struct HostResult {
  std::string name;
  std::optional<HostFacts> facts;
  // Why it was given up, before or after it told its facts.
  std::string loss;
};

// From best to worst.
enum class Health : std::uint8_t { kUntested, kHealthy, kLossy, kSlow, kSmallMtu, kDead };

std::string_view to_string(Health health);

// One rail, or the TCP path, between two hosts. Whatever comes in twos is in the order of `hosts`.
struct PathResult {
  const fabric::RdmaRail* rdma() const { return std::get_if<fabric::RdmaRail>(&rail); }
  // "mlx5_0:1", or "eth0".
  std::string device(int end) const;
  bool works() const { return health > Health::kUntested && health <= Health::kSlow; }
  // For a path that works.
  bool loses_packets() const {
    return !risen[0].empty() || !risen[1].empty() || !measured.failure.empty();
  }
  double slower_gbps() const { return std::min(measured.gbps[0], measured.gbps[1]); }

  HostPair hosts{};
  transport::Rail rail;
  Health health = Health::kUntested;
  Measurement measured{};
  std::array<Counters, 2> risen{};
  // With kSmallMtu, the largest packets that were seen to pass.
  int passing_mtu = 0;
  // With kSlow, what paths of its kind reach.
  double usual_gbps = 0;
};

struct Checkup {
  std::vector<HostResult> hosts;
  std::vector<PathResult> paths;
  // What the planner says of the pairs that were chosen, and the transports of their paths.
  std::vector<fabric::Finding> findings;
  std::size_t pairs_chosen = 0;
  // The longest chain of trials of which each had to wait for the one before.
  int rounds = 0;
  Duration time_taken{};

  std::size_t pairs_possible() const { return hosts.size() * (hosts.size() - 1) / 2; }
};

// Grades the RDMA paths that work: healthy, losing packets, or far slower than others of their
// nominal speed.
void grade(std::vector<PathResult>& paths);

// "0.31", "12.4", "196"
std::string figure(double value);

}  // namespace railmpi::cli::doctor
