#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command bench_command();

}  // namespace railmpi::cli
