#include "unit/datatype/property.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>

namespace railmpi::test {

void check_property(int cases, const std::function<void()>& property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = cases;
  const auto result =
      rc::detail::checkTestable([&] { property(); }, rc::detail::TestMetadata(), parameters);
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  ADD_FAILURE() << message.str();
}

std::int64_t pick(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

void require(bool holds, const std::string& claim) {
  if (!holds) RC_FAIL(claim);
}

}  // namespace railmpi::test
