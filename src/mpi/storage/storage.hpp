// A POSIX file. Every failure is an Error of the class that MPI-IO has for it.
//
// Whatever here asks the system may wait for a disk, so it is called by a worker or in on_disk().
// Any number of threads may use one file.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "base/handles.hpp"
#include "base/non_copyable.hpp"
#include "config/tunables.hpp"
#include "mpi/storage/file_system.hpp"
#include "mpi/storage/lustre.hpp"
#include "mpi/storage/mapped_writer.hpp"

namespace railmpi::mpi::file {

using Offset = std::int64_t;

// No access goes past this, so that sums of offsets and sizes cannot overflow.
inline constexpr Offset kMaxOffset = (Offset{1} << 62) - 1;

enum class Direction : std::uint8_t { kRead, kWrite };

class Storage : NonCopyable {
 public:
  // Keeps the accesses of other openings, if either writes, out of a range of bytes.
  class Lock : NonCopyable {
   public:
    enum class Contention : std::uint8_t { kWaits, kFails };

    Lock(Storage&, const Run& range, Direction, Contention = Contention::kWaits);
    ~Lock();

   private:
    const Storage& storage_;
    Run range_;
    // The system's locks do not tell one opening's threads apart.
    std::scoped_lock<std::mutex> among_threads_;
  };

  struct Opening {
    // These two are those of open(2).
    int flags = 0;
    mode_t permissions = 0;
    // Another rank has just opened the file with O_CREAT.
    bool follows_creation = false;
    // No other host has the file open meanwhile.
    bool one_host = false;
    // For a new file on Lustre.
    Striping striping;
    // See MappedWriter::open().
    double lead = 0;
  };
  // Within a host.
  struct Identity {
    dev_t device = 0;
    ino_t inode = 0;

    bool operator==(const Identity&) const = default;
  };

  void open(std::string path, const Opening&, const Tunables&);

  const std::string& path() const { return path_; }
  const Identity& identity() const { return identity_; }
  dev_t device() const { return identity_.device; }
  bool local() const { return system_ == FileSystem::kLocal; }
  // Runs that end no further apart than this are best moved together.
  Count step(Direction direction) const {
    return direction == Direction::kRead ? read_step_ : write_step_;
  }
  // Nothing where the file system does not tell.
  std::optional<Striping> striping() const;
  Offset size() const;
  // Whether this host knows of another opening's lock there.
  bool sees_lock(const Run& range) const;

  // Returns less than was asked for only at the end of the file.
  Count read(Offset, MutableBytes room) const;
  // Writes everything, or throws.
  void write(Offset, ByteView data);
  void write(std::vector<Series>, ByteView data);
  void resize(Offset size);
  void allocate(Offset size);

  // Returns when this opening's changes are on the device.
  void sync();
  // These two leave that to another opening, which shares this one's cache.
  bool hand_over_changes() { return changed_.exchange(false); }
  void take_over_changes() { changed_ = true; }
  // From now on, reads see what other hosts have written since the file was opened.
  void expect_changes();
  void close();
  // After a failure: closes it if it is open, and reports nothing more.
  void abandon();

 private:
  int control_lock(int command, short& type, const Run& range) const;
  void write(const Cluster&, ByteView data);
  void require_allowed(Offset size);
  void allocate_by_writing(Offset size);

  std::string path_;
  Fd fd_;
  Identity identity_;
  FileSystem system_ = FileSystem::kOther;
  Count read_step_ = 0;
  Count write_step_ = 0;
  bool readable_ = false;
  bool regular_ = false;
  // It goes through an NFS client's cache, though other hosts may have the file open.
  std::atomic<bool> may_go_stale_ = false;
  std::atomic<bool> changed_ = false;
  // A size that the process's limit was last found to allow.
  std::atomic<Offset> allowed_size_ = 0;
  std::mutex locking_;
  MappedWriter mapped_;
};

// The name less a prefix, such as "lustre:", by which ROMIO is told the kind of file system.
std::string plain_path(std::string_view name);
// A name that finds the same file after the program has changed its directory.
std::string absolute_path(const std::string& path);

enum class Absence : std::uint8_t { kFails, kIgnored };
void remove_file(const std::string& path, Absence);

}  // namespace railmpi::mpi::file
