// `railmpi run`: one rank of a job that another launcher starts.
#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command run_command();

}  // namespace railmpi::cli
