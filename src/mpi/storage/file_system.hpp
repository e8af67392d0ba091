// The kinds of file system that are treated differently, and how to tell them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/handles.hpp"

namespace railmpi::mpi::file {

enum class FileSystem : std::uint8_t {
  // This host's page cache holds the only copy that anyone reads or writes.
  kLocal,
  kNfs,
  kLustre,
  kOther
};

FileSystem file_system_of(const Fd&, dev_t its_device);
// For a path that need not exist. It judges by the deepest directory that this host can find.
FileSystem file_system_along(const std::string& path);

}  // namespace railmpi::mpi::file
