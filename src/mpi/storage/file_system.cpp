#include "mpi/storage/file_system.hpp"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <optional>

#include "base/text.hpp"

namespace railmpi::mpi::file {
namespace {

struct Known {
  std::string_view name;
  std::uint32_t magic;
  FileSystem kind;
};

constexpr auto kKnown = std::to_array<Known>({
    {"ext4", EXT4_SUPER_MAGIC, FileSystem::kLocal},
    {"xfs", 0x58465342, FileSystem::kLocal},
    {"btrfs", BTRFS_SUPER_MAGIC, FileSystem::kLocal},
    {"tmpfs", TMPFS_MAGIC, FileSystem::kLocal},
    // What is written goes to its upper layer, which cannot be remote.
    {"overlay", OVERLAYFS_SUPER_MAGIC, FileSystem::kLocal},
    {"nfs", NFS_SUPER_MAGIC, FileSystem::kNfs},
    {"nfs4", NFS_SUPER_MAGIC, FileSystem::kNfs},
    {"lustre", 0x0BD00BD0, FileSystem::kLustre},
});

template <typename Key>
FileSystem kind_by(Key Known::*member, Key key) {
  const auto* const found = std::ranges::find(kKnown, key, member);
  return found != kKnown.end() ? found->kind : FileSystem::kOther;
}

FileSystem kind_of(const struct statfs& system) {
  return kind_by(&Known::magic, static_cast<std::uint32_t>(system.f_type));
}

// Nothing if statfs must tell, which on a parallel file system asks every server, but for a disk is
// quicker than this list. An automounter reuses the numbers, so the answer is not kept.
std::optional<FileSystem> listed_kind(dev_t device) {
  const std::string number = fmt::format("{}:{}", major(device), minor(device));
  if (::access(("/sys/dev/block/" + number).c_str(), F_OK) == 0) return std::nullopt;
  std::ifstream mounts("/proc/self/mountinfo");
  // ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = split_words(line);
    if (fields.size() < 3 || fields[2] != number) continue;
    const auto dash = std::ranges::find(fields, "-");
    if (fields.end() - dash > 1) return kind_by(&Known::name, dash[1]);
  }
  return std::nullopt;
}

}  // namespace

FileSystem file_system_of(const Fd& file, dev_t its_device) {
  if (const std::optional<FileSystem> listed = listed_kind(its_device)) return *listed;
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 ? kind_of(system) : FileSystem::kOther;
}

FileSystem file_system_along(const std::string& path) {
  std::string directory = path.starts_with('/') ? path : "./" + path;
  for (auto end = directory.rfind('/'); end != std::string::npos; end = directory.rfind('/')) {
    directory.resize(end + 1);
    if (struct stat status{}; stat(directory.c_str(), &status) == 0) {
      if (const std::optional<FileSystem> listed = listed_kind(status.st_dev)) return *listed;
      struct statfs system {};
      if (statfs(directory.c_str(), &system) == 0) return kind_of(system);
    }
    if (errno != ENOENT) return errno == ESTALE ? FileSystem::kNfs : FileSystem::kOther;
    directory.pop_back();
  }
  return FileSystem::kOther;
}

}  // namespace railmpi::mpi::file
