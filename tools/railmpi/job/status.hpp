#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command status_command();

}  // namespace railmpi::cli
