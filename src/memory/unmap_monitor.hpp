// Learns from the kernel when memory loses its pages, whoever made the system call.
#pragma once

#include <array>
#include <mutex>

#include "base/handles.hpp"
#include "base/non_copyable.hpp"
#include "base/system/thread.hpp"
#include "memory/address_space.hpp"

namespace railmpi {

// A userfaultfd in write-protect mode with nothing protected: it reports munmap, mremap, brk,
// MAP_FIXED and madvise, and never a fault. The thread that made such a call sleeps until ours has
// read the event, so ours must never allocate, free or wait for anything that the other may hold.
class UnmapMonitor : NonCopyable {
 public:
  // Past this many changes between two calls of take_changes(), all memory counts as changed.
  static constexpr std::size_t kMostChanges = 256;

  // Null when the kernel refuses, or fails to report a change in a self-test.
  static std::unique_ptr<UnmapMonitor> start();
  ~UnmapMonitor();

  // False for memory that can change unreported: all but private anonymous memory.
  bool watch(AddressRange range);

  // False while a change has taken effect but is not yet reported; another thread may then have
  // mapped new memory at the same address. After true, take_changes() has every earlier change.
  bool settled() const;
  std::vector<AddressRange> take_changes();

  // Becomes readable when take_changes() has something new, until quieten().
  int alert_fd() const { return alert_.get(); }
  void quieten() const;

 private:
  explicit UnmapMonitor(Fd events);

  bool subscribe(AddressRange pages) const;
  void unsubscribe_everywhere() const;
  bool passes_self_test();
  void run();
  void read_events();
  void record(AddressRange change);

  Fd events_;
  Fd alert_;
  Fd stop_;
  Mapping probe_;

  std::mutex mutex_;
  std::array<AddressRange, kMostChanges> changes_;
  std::size_t change_count_ = 0;

  BackgroundThread thread_;
};

}  // namespace railmpi
