// Writes many small runs of a local file in few system calls, through a shared mapping.
//
// Only those bytes change, so unlike data sieving it takes no lock, and cannot undo the write of a
// process that takes none. The kernel does the copying: where a store of ours would raise SIGBUS,
// on a full disk or in a file that was cut short, its call just fails.
#pragma once

#include <sys/uio.h>

#include <mutex>

#include "base/handles.hpp"
#include "base/non_copyable.hpp"
#include "mpi/storage/cluster.hpp"

namespace railmpi::mpi::file {

class MappedWriter : NonCopyable {
 public:
  static constexpr Count kWidestCluster = 8 * kMiB;

  ~MappedWriter() { close(); }

  // A write starts at the fraction `lead` of its runs, and wraps around. Ranks with the same lead
  // would fight over each cache line, which takes several times as long.
  void open(const Fd& file, bool readable, double lead);
  // The file reaches the cluster's end. After a failure, any part of it may have been written.
  bool try_write(const Cluster&, ByteView data);
  void close();

 private:
  bool map(const Run& range);
  void unmap();
  bool copy(const Cluster&, Count first_run, Count end_run, ByteView data);
  bool scatter(std::span<iovec> to, ByteView from);

  int file_ = -1;
  bool readable_ = false;
  double lead_ = 0;
  std::mutex mutex_;
  // It stays for the next write, which then has no page faults.
  std::byte* memory_ = nullptr;
  Run mapped_;
  // A mapping needs the right to read. To close this would drop the program's locks on the file.
  Fd reopened_;
  bool unmappable_ = false;
  bool uses_pipe_ = false;
};

}  // namespace railmpi::mpi::file
