// The calls that read and write.
#pragma once

#include "mpi/io/file.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi::file {

enum class Manner : std::uint8_t { kAlone, kShared, kAll, kOrdered };

struct Call {
  Direction direction;
  Manner manner;
  // Without one, a file pointer is used and moved on.
  std::optional<Offset> offset;
};

Status access(File&, const Call&, const Data&);
// A failure of the file is kept for the call that completes the request, and ends the job if the
// request is freed instead.
Request& start_access(File&, const Call&, const Data&);
void begin_access(File&, const Call&, const Data&);
Status end_access(File&, Direction);

// For the end of MPI, when the program may have left files open. The first waits for all accesses
// that are under way. The second is for when no rank will make another.
void complete_accesses();
void stop_serving_files();

}  // namespace railmpi::mpi::file
