// What is wrong with a subnet.
#pragma once

#include "fabric/findings/finding.hpp"
#include "fabric/subnet/subnet.hpp"

namespace railmpi::fabric {

struct Review {
  // The gravest come first.
  std::vector<Finding> findings;
  // The gravest finding of each link that has one, by its index.
  std::map<std::size_t, Severity> faulty_links;
};

Review review_subnet(const Subnet& subnet);

}  // namespace railmpi::fabric
