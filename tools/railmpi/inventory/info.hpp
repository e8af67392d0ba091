// `railmpi info`: what this host has, and which settings are in force.
#pragma once

#include "railmpi/command.hpp"

namespace railmpi::cli {

Command info_command();

}  // namespace railmpi::cli
