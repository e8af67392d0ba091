// Two MPI libraries in one process.
#pragma once

namespace railmpi::abi {

// Ends the process if it has loaded another MPI library, which may be ours for another ABI. The
// loader gives all calls to the first, which cannot read the handles that were meant for the other.
void refuse_rival_library();

}  // namespace railmpi::abi
