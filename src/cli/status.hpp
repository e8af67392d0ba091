#pragma once

#include "cli/command.hpp"

namespace railmpi::cli {

Command status_command();

}  // namespace railmpi::cli
