// The info keys that files understand. Other keys, and values that make no sense, are ignored.
#pragma once

#include "mpi/core/info.hpp"
#include "mpi/io/storage.hpp"

namespace railmpi::mpi::file {

struct Hints {
  void read(const Info* given, int ranks);
  void write(Info&) const;

  bool collective_buffering = true;
  Count buffer_size = 16 * kMiB;
  int aggregators = 1;
};

// For a file that is created, before the umask.
mode_t permissions_in(const Info* given);

}  // namespace railmpi::mpi::file
