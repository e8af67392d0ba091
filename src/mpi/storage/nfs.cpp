#include "mpi/storage/nfs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace railmpi::mpi::file {
namespace {

// A failure is left for the call that follows to report.
void ask_server(int directory, const char* name) {
  struct statx status {};
  statx(directory, name, AT_STATX_FORCE_SYNC | AT_EMPTY_PATH, STATX_SIZE, &status);
}

}  // namespace

// From the top, since each directory vouches for the name of the next.
void refresh_names(const std::string& path) {
  if (!path.starts_with('/')) ask_server(AT_FDCWD, ".");
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    ask_server(AT_FDCWD, path.substr(0, end + 1).c_str());
  }
}

void refresh_attributes(const Fd& file) { ask_server(file.get(), ""); }

}  // namespace railmpi::mpi::file
