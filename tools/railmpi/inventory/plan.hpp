// `railmpi plan`: the paths that a job would take between hosts, from their inventories.
#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command plan_command();

}  // namespace railmpi::cli
