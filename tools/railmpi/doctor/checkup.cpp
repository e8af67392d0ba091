#include "railmpi/doctor/checkup.hpp"

#include <algorithm>

namespace railmpi::cli::doctor {
namespace {

// Paths that share a switch's uplink during a round can be half as fast with nothing amiss.
constexpr double kSlowShare = 1.0 / 3;

}  // namespace

std::string_view to_string(Health health) {
  constexpr std::array<std::string_view, 6> kNames{"untested", "ok",        "lossy",
                                                   "slow",     "small-mtu", "dead"};
  return kNames.at(static_cast<std::size_t>(health));
}

std::string PathResult::device(int end) const {
  if (rdma() == nullptr) return std::get<fabric::TcpRail>(rail).ends.at(end).interface;
  return port_name(rdma()->ends.at(end).device, rdma()->ends.at(end).port);
}

void grade(std::vector<PathResult>& paths) {
  std::map<double, std::vector<double>> speeds_by_nominal;
  for (const PathResult& path : paths) {
    if (path.rdma() == nullptr || !path.works() || path.slower_gbps() == 0) continue;
    for (const double gbps : path.measured.gbps)
      speeds_by_nominal[path.rdma()->gbps].push_back(gbps);
  }
  for (auto& [nominal, speeds] : speeds_by_nominal) std::ranges::sort(speeds);
  for (PathResult& path : paths) {
    if (path.rdma() == nullptr || !path.works()) continue;
    path.health = path.loses_packets() ? Health::kLossy : Health::kHealthy;
    if (path.slower_gbps() == 0) continue;
    // Two thirds of the way up is still a good path's when a whole rail of two is slow.
    const std::vector<double>& speeds = speeds_by_nominal[path.rdma()->gbps];
    path.usual_gbps = speeds[speeds.size() * 2 / 3];
    if (path.slower_gbps() < path.usual_gbps * kSlowShare) path.health = Health::kSlow;
  }
}

std::string figure(double value) {
  const int decimals = value >= 100 ? 0 : value >= 10 ? 1 : value >= 0.1 ? 2 : 3;
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace railmpi::cli::doctor
