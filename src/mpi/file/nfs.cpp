#include "mpi/file/nfs.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <cerrno>

namespace railmpi::mpi::file {
namespace {

// NFS has an anonymous device. Disks and Lustre do not, and so are spared statfs, for which Lustre
// would ask all its servers.
constexpr unsigned kAnonymousMajor = 0;

// A failure is left for the call that follows to report.
void ask_server(int directory, const char* name) {
  struct statx status {};
  statx(directory, name, AT_STATX_FORCE_SYNC | AT_EMPTY_PATH, STATX_SIZE, &status);
}

// Judges by the deepest directory that this host can find.
bool leads_to_nfs(const std::string& path) {
  std::string directory = path.starts_with('/') ? path : "./" + path;
  for (auto end = directory.rfind('/'); end != std::string::npos; end = directory.rfind('/')) {
    directory.resize(end + 1);
    if (struct stat status{}; stat(directory.c_str(), &status) == 0) {
      if (major(status.st_dev) != kAnonymousMajor) return false;
      struct statfs system {};
      if (statfs(directory.c_str(), &system) == 0) return system.f_type == NFS_SUPER_MAGIC;
    }
    if (errno != ENOENT) return errno == ESTALE;
    directory.pop_back();
  }
  return false;
}

}  // namespace

bool is_on_nfs(const Fd& file, dev_t its_device) {
  struct statfs system {};
  return major(its_device) == kAnonymousMajor && fstatfs(file.get(), &system) == 0 &&
         system.f_type == NFS_SUPER_MAGIC;
}

// From the top, since each directory vouches for the name of the next.
bool refresh_if_on_nfs(const std::string& path) {
  if (!leads_to_nfs(path)) return false;
  if (!path.starts_with('/')) ask_server(AT_FDCWD, ".");
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    ask_server(AT_FDCWD, path.substr(0, end + 1).c_str());
  }
  return true;
}

void refresh_attributes(const Fd& file) { ask_server(file.get(), ""); }

}  // namespace railmpi::mpi::file
