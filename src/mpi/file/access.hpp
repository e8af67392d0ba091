// The calls that read and write.
#pragma once

#include "mpi/file/file.hpp"
#include "mpi/request.hpp"

namespace railmpi::mpi::file {

enum class Manner : std::uint8_t { kAlone, kShared, kAll, kOrdered };

struct Call {
  Direction direction;
  Manner manner;
  // Without one, a file pointer is used and moved on.
  std::optional<Offset> offset;
};

Status access(File&, const Call&, const Data&);
// A failure of the file is kept for the call that completes the request.
Request& start_access(File&, const Call&, const Data&);
void begin_access(File&, const Call&, const Data&);
Status end_access(File&, Direction);

}  // namespace railmpi::mpi::file
