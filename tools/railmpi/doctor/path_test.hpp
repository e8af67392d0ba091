// The trials that one path gets, each chosen by the outcome of the last.
#pragma once

#include "railmpi/doctor/checkup.hpp"

namespace railmpi::cli::doctor {

class PathTest {
 public:
  // `fallbacks` are tried in turn if the path's own rail fails, as a job does with TCP addresses.
  explicit PathTest(std::vector<fabric::TcpRail> fallbacks = {})
      : fallbacks_(std::move(fallbacks)) {}

  // The leader's part in the next trial.
  Assignment next(const PathResult& path) const;
  // Says whether the path needs another trial.
  bool record(PathResult& path, const Measurement& measured, const std::array<Counters, 2>& risen);

 private:
  // A path that fails is tried with small packets. If those pass it is tried in full once more,
  // since the first failure may have been a passing one.
  enum class Stage : std::uint8_t { kFull, kSmallest, kEthernetSized, kFullAgain };

  Stage stage_ = Stage::kFull;
  std::vector<fabric::TcpRail> fallbacks_;
};

}  // namespace railmpi::cli::doctor
