// What every way of ending a job has in common.
#pragma once

#include <string>
#include <string_view>

namespace railmpi::bootstrap {

// The exit status for MPI_Abort's `code`. Only its low byte survives, and a failure must not turn
// into success by that.
constexpr int abort_status(int code) { return code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff; }

// Tells the user of a call of Bootstrap::abort().
std::string abort_line(int rank, std::string_view host, int code, std::string_view reason);

// Writes out the program's buffered output and files, but for a stream that another thread keeps
// locked. Fortran's units are closed, so the program must not go on.
void flush_program_output();

}  // namespace railmpi::bootstrap
