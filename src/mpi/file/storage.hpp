// A POSIX file. Every failure is an Error of the class that MPI-IO has for it.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/handles.hpp"
#include "base/pinned.hpp"
#include "datatype/runs.hpp"

namespace railmpi::mpi::file {

using datatype::Count;
using datatype::Run;
using Offset = std::int64_t;

// No access goes past this, so that sums of offsets and sizes cannot overflow.
inline constexpr Offset kMaxOffset = (Offset{1} << 62) - 1;

enum class Direction : std::uint8_t { kRead, kWrite };

class Storage {
 public:
  // Keeps the accesses of other openings, if either writes, out of a range of bytes.
  class Lock : Pinned {
   public:
    Lock(const Storage&, const Run& range, Direction);
    ~Lock();

   private:
    int apply(short type) const;

    const Storage& storage_;
    Run range_;
  };

  Storage() = default;
  // `flags` and `permissions` are those of open(2).
  Storage(std::string path, int flags, mode_t permissions);

  const std::string& path() const { return path_; }
  Offset size() const;

  // Returns less than was asked for only at the end of the file.
  Count read(Offset, MutableBytes room) const;
  // Writes everything, or throws. Two threads may read and write at once.
  void write(Offset, ByteView data);
  void resize(Offset size);
  void allocate(Offset size);

  // Returns when this opening's changes are on the device.
  void sync();
  void close();

 private:
  std::string path_;
  Fd fd_;
  bool changed_ = false;
};

// A name that finds the same file after the program has changed its directory.
std::string absolute_path(const std::string& path);

enum class Absence : std::uint8_t { kFails, kIgnored };
void remove_file(const std::string& path, Absence);

}  // namespace railmpi::mpi::file
