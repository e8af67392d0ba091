#include "base/assert.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "base/log.hpp"

namespace railmpi {

void assertion_failed(const char* condition, const char* file, int line) {
  log_line(fmt::format("{}:{}: assertion failed: {}", file, line, condition));
  std::abort();
}

}  // namespace railmpi
