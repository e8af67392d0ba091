#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

// `railmpi paths`
Command paths_command();

}  // namespace railmpi::cli
