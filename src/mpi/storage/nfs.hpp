// What an NFS client remembers of names and sizes, and how to make it ask the server again.
#pragma once

#include <string>

#include "base/handles.hpp"

namespace railmpi::mpi::file {

// Makes this host notice what others have created, deleted or renamed along a path, which need not
// exist. Else it trusts its last look at a directory for up to a minute.
void refresh_names(const std::string& path);
// The same for the size and the contents of a file.
void refresh_attributes(const Fd&);

}  // namespace railmpi::mpi::file
