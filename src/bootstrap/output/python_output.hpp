// mpiexec has Python write its output unbuffered. Python then drops the rest of a write that a
// signal has cut short, which a batch system's warning or Ctrl-Z can do.
#pragma once

namespace railmpi::bootstrap {

// If this process runs Python, has its standard streams repeat such a write.
void complete_pythons_writes();

}  // namespace railmpi::bootstrap
