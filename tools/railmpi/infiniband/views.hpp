// The forms in which `railmpi fabric` shows a subnet.
#pragma once

#include "fabric/subnet/review.hpp"

namespace railmpi::cli {

struct Survey {
  // The local port. Empty, as the subnet is, if it could not be looked at.
  std::string seen_from;
  fabric::Subnet subnet;
  fabric::Review review;
};

std::string survey_as_text(const Survey& survey);
std::string survey_as_json(const Survey& survey);
std::string survey_as_dot(const Survey& survey);

}  // namespace railmpi::cli
