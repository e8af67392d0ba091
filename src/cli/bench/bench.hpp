#pragma once

#include "cli/command.hpp"

namespace railmpi::cli {

Command bench_command();

}  // namespace railmpi::cli
