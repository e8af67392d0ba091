#include "railmpi/doctor/path_test.hpp"

#include <utility>

namespace railmpi::cli::doctor {
namespace {

constexpr int kSmallestMtu = 256;
// The most that fits an Ethernet MTU of 1500.
constexpr int kEthernetSizedMtu = 1024;

}  // namespace

Assignment PathTest::next(const PathResult& path) const {
  Assignment assignment{path.rail, Secret::random(), /*leads=*/true};
  if (stage_ == Stage::kSmallest || stage_ == Stage::kEthernetSized) {
    std::get<fabric::RdmaRail>(assignment.rail).mtu =
        stage_ == Stage::kSmallest ? kSmallestMtu : kEthernetSizedMtu;
    assignment.with_bandwidth = false;
  }
  return assignment;
}

bool PathTest::record(PathResult& path, const Measurement& measured,
                      const std::array<Counters, 2>& risen) {
  const bool passed = measured.failure.empty();
  if (stage_ == Stage::kSmallest) {
    path.health = passed ? Health::kUntested : Health::kDead;
    path.passing_mtu = passed ? kSmallestMtu : 0;
    stage_ = path.rdma()->mtu > kEthernetSizedMtu ? Stage::kEthernetSized : Stage::kFullAgain;
    return passed;
  }
  if (stage_ == Stage::kEthernetSized) {
    if (passed) path.passing_mtu = kEthernetSizedMtu;
    stage_ = Stage::kFullAgain;
    return true;
  }

  const Stage stage = std::exchange(stage_, Stage::kFull);
  // A path that is tried again for its speed keeps its best in each direction.
  const std::array<double, 2> best = path.measured.gbps;
  path.measured = measured;
  path.risen = risen;
  // Reads that stall where single packets pass are a sign of loss, which grade() tells.
  if (passed || (measured.full_packet_passed && path.rdma() != nullptr)) {
    path.health = Health::kHealthy;
    for (const int end : {0, 1}) path.measured.gbps[end] = std::max(best[end], measured.gbps[end]);
    return false;
  }
  path.measured.gbps = {};
  path.health = Health::kUntested;
  if (path.rdma() != nullptr && stage == Stage::kFull) {
    stage_ = Stage::kSmallest;
  } else if (!fallbacks_.empty()) {
    path.rail = fallbacks_.front();
    fallbacks_.erase(fallbacks_.begin());
  } else {
    path.health = stage == Stage::kFullAgain ? Health::kSmallMtu : Health::kDead;
  }
  return path.health == Health::kUntested;
}

}  // namespace railmpi::cli::doctor
