#include "bootstrap/abort.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace railmpi::bootstrap {

std::string abort_line(int rank, std::string_view host, int code, std::string_view reason) {
  return printable(
      reason.empty() ? fmt::format("rank {} on {} called MPI_Abort with code {}", rank, host, code)
                     : fmt::format("rank {} on {} failed: {}", rank, host, reason));
}

}  // namespace railmpi::bootstrap
