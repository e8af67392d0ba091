#pragma once

#include "engine/rails/rail_table.hpp"

namespace railmpi::engine {

// Tells the user what has become of the rails to one peer. It decides nothing.
class RailReporter {
 public:
  explicit RailReporter(RailTable& rails) : rails_(rails) {}

  // Those that are due.
  void tell_losses();
  void tell_return(std::size_t rail);
  void warn_if_rdma_unused();
  // After an outage of that length.
  std::string why_unreachable(Duration outage) const;
  // The same words at both ends.
  std::string describe(std::size_t rail) const;

 private:
  Instant when_to_tell(std::size_t rail) const;
  void tell_loss(std::size_t rail);
  void tell(std::size_t rail, bool lost, const std::string& line);
  fabric::Problem problem_on(std::size_t rail) const;
  std::string why_no_rdma() const;
  std::string what_was_tried(Duration outage) const;

  RailTable& rails_;
  RailCommons& commons_ = rails_.commons;
  bool has_warned_ = false;
};

}  // namespace railmpi::engine
