// Something that the user should know about a host or a path, with its cause and its fix.
#pragma once

#include <string>
#include <string_view>

namespace railmpi::fabric {

enum class Severity { kNote, kWarning, kError };

std::string_view to_string(Severity severity);

struct Finding {
  std::string code;
  Severity severity = Severity::kNote;
  std::string host;  // empty unless it is one host's
  // Each reads on its own, and ends without a full stop.
  std::string message;
  std::string fix;

  bool operator==(const Finding&) const = default;
};

// One line for a terminal, with untrusted text made printable.
std::string to_line(const Finding& finding);

}  // namespace railmpi::fabric
