// The info keys that files understand. Other keys, and values that make no sense, are ignored.
#pragma once

#include "mpi/core/info.hpp"
#include "mpi/storage/storage.hpp"

namespace railmpi::mpi::file {

// Whether collective accesses go in two phases. The names are ROMIO's.
enum class Buffering : std::uint8_t { kAutomatic, kEnable, kDisable };

struct Hints {
  void read(const Info* given, int ranks);
  void write(Info&) const;
  Buffering buffering(Direction direction) const {
    if (!collective_buffering) return Buffering::kDisable;
    return direction == Direction::kRead ? read_buffering : write_buffering;
  }

  bool collective_buffering = true;
  Count buffer_size = 16 * kMiB;
  int aggregators = 1;
  Buffering read_buffering = Buffering::kAutomatic;
  Buffering write_buffering = Buffering::kAutomatic;
  // It is settled when the file is opened.
  Striping striping;
};

// For a file that is created, before the umask.
mode_t permissions_in(const Info* given);
Striping striping_in(const Info* given);

}  // namespace railmpi::mpi::file
