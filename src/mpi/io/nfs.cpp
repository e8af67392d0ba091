#include "mpi/io/nfs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <cerrno>
#include <fstream>
#include <optional>

#include "base/text.hpp"

namespace railmpi::mpi::file {
namespace {

// NFS has an anonymous device, and disks and Lustre do not.
constexpr unsigned kAnonymousMajor = 0;

// Nothing if the device is not listed. Unlike statfs, which on a parallel file system asks every
// server, this stays on the host. An automounter reuses the numbers, so the answer is not kept.
std::optional<bool> is_nfs_device(dev_t device) {
  if (major(device) != kAnonymousMajor) return false;
  const std::string number = fmt::format("{}:{}", kAnonymousMajor, minor(device));
  std::ifstream mounts("/proc/self/mountinfo");
  // ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = split_words(line);
    if (fields.size() < 3 || fields[2] != number) continue;
    return line.find(" - nfs ") != std::string::npos || line.find(" - nfs4 ") != std::string::npos;
  }
  return std::nullopt;
}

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
      if (const std::optional<bool> known = is_nfs_device(status.st_dev)) return *known;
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
  if (const std::optional<bool> known = is_nfs_device(its_device)) return *known;
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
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
