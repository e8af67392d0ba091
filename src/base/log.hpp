#pragma once

#include <string_view>

namespace railmpi {

// Writes "railmpi: `text`" and a newline to standard error in one piece, so that the lines of
// different ranks never mix.
void log_line(std::string_view text);

}  // namespace railmpi
