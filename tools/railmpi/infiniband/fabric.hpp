#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

// `railmpi fabric`
Command fabric_command();

}  // namespace railmpi::cli
