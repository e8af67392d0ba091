// Memory that the processes of a host share by passing a descriptor. It is in no file system, so it
// needs no room in /dev/shm and goes with its last user.
#pragma once

#include "base/handles.hpp"

namespace railmpi {

struct SharedMemory {
  // Zeroed pages, which cost nothing until they are touched. /proc shows the `name`.
  static SharedMemory create(const char* name, std::size_t size);
  // In another process, while some process still has it mapped.
  static Mapping map(const Fd& file, std::size_t size);

  Fd file;
  Mapping mapping;
};

// A System V segment, which others reach by a number and not by a descriptor. It too goes with its
// last user.
struct SharedSegment {
  // On failure the result is false, and errno says why.
  static SharedSegment create(std::size_t size);
  static SharedSegment attach(int id, std::size_t size);

  explicit operator bool() const { return id >= 0; }

  int id = -1;
  Mapping mapping{};
};

}  // namespace railmpi
