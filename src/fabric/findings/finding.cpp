#include "fabric/findings/finding.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace railmpi::fabric {

std::string_view to_string(Severity severity) {
  switch (severity) {
    case Severity::kNote: return "note";
    case Severity::kWarning: return "warning";
    case Severity::kError: break;
  }
  return "error";
}

std::string to_line(const Finding& finding) {
  return printable(fmt::format("{}: {}. Fix: {}. [{}]", to_string(finding.severity),
                               finding.message, finding.fix, finding.code));
}

}  // namespace railmpi::fabric
