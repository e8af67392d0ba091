// Tells the launcher, in the program's terms, what this rank is doing.
#pragma once

namespace railmpi::mpi {

void report_status_when_asked();

}  // namespace railmpi::mpi
