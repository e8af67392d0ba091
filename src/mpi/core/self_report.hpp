// Tells the launcher, in the program's terms, what this rank is doing.
#pragma once

#include "engine/process.hpp"

namespace railmpi::mpi {

void report_status_when_asked(engine::Process& process);

}  // namespace railmpi::mpi
