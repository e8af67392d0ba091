// `railmpi doctor`: starts a probe on each host, has the probes test the paths between them, and
// says what is wrong.
#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command doctor_command();

// The argument that makes `railmpi` a probe, which obeys the doctor on its standard input.
inline constexpr std::string_view kProbeArgument = "--railmpi-probe";
int run_probe();

}  // namespace railmpi::cli
