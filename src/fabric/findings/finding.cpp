#include "fabric/findings/finding.hpp"

#include <fmt/format.h>

#include <set>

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

std::vector<std::string> hosts_of(const Finding& finding) {
  if (!finding.host.empty()) return {finding.host};
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (const Party& party : finding.parties) {
    if (seen.insert(party.host).second) hosts.push_back(party.host);
  }
  return hosts;
}

std::string to_line(const Finding& finding) {
  return printable(fmt::format("{}: {}. Fix: {}. [{}]", to_string(finding.severity),
                               finding.message, finding.fix, finding.code));
}

}  // namespace railmpi::fabric
