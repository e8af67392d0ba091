// A private copy of part of a shared file, for the child of a fork.
//
// The kernel copies shared memory on a write only for the process that writes. A child that mapped
// the file privately would therefore see what its parent stores later. Nor can the parent map it
// privately, since other ranks and devices would keep the old pages.
#pragma once

#include "base/handles.hpp"
#include "base/non_copyable.hpp"
#include "memory/address_space.hpp"

namespace railmpi {

class Snapshot : NonCopyable {
 public:
  struct Source {
    const Fd& file;
    AddressRange offsets;
    // The processes that have the file, all of which may be forking now.
    std::size_t sharers;
    std::size_t (*memory_left)();
  };

  // It is in memory if that is plentiful, and otherwise in a file with no name. Only the pages that
  // have been touched take room.
  explicit Snapshot(const Source&);
  ~Snapshot();

  // Whether there was room anywhere.
  bool exists() const { return copy_ != nullptr; }
  // Replaces the memory at this address, and says whether it could.
  bool move_to(void* place);

 private:
  void* copy_ = nullptr;
  std::size_t size_;
};

}  // namespace railmpi
