#pragma once

#include "engine/rails/reporter.hpp"

namespace railmpi::engine {

// A lost rail that is connected again must prove steady. The links that stood in for it are then
// closed.
class Probation {
 public:
  Probation(RailTable& rails, RailReporter& reporter) : rails_(rails), reporter_(reporter) {}

  void begin(Link& link, const RailRecord& record) const;
  void watch(Link& link);
  // There is a primary link.
  void close_surplus();

 private:
  // Lesser links are closed after a while, if the primary link echoes a mark later than `serial`.
  struct Surplus {
    std::uint64_t primary = 0;
    std::uint32_t serial = 0;
    Instant until;
  };

  RailTable& rails_;
  RailReporter& reporter_;
  std::optional<Surplus> surplus_;
};

}  // namespace railmpi::engine
