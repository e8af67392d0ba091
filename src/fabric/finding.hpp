// Something that the user should know about a host or a path, with its cause and its fix.
#pragma once

#include <string>

namespace railmpi::fabric {

enum class Severity { kNote, kWarning, kError };

struct Finding {
  std::string code;
  Severity severity = Severity::kNote;
  std::string host;  // empty unless it is one host's
  std::string message;
  std::string fix;
};

// One line for a terminal, with untrusted text made printable.
std::string to_line(const Finding& finding);

}  // namespace railmpi::fabric
