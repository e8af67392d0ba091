#include "mpi/storage/storage.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/system/limits.hpp"
#include "base/text.hpp"
#include "memory/address_space.hpp"
#include "mpi/storage/nfs.hpp"

namespace railmpi::mpi::file {
namespace {

// Fewer runs do not pay for a mapping and its page faults.
constexpr Count kFewestMappedRuns = 8;

ErrorClass class_of(int number) {
  switch (number) {
    case ENOENT: return ErrorClass::kNoSuchFile;
    case EEXIST: return ErrorClass::kFileExists;
    case EACCES:
    case EPERM: return ErrorClass::kAccess;
    case EROFS: return ErrorClass::kReadOnly;
    case ENOSPC: return ErrorClass::kNoSpace;
    case EDQUOT: return ErrorClass::kQuota;
    case EBUSY:
    case ETXTBSY: return ErrorClass::kFileInUse;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return ErrorClass::kBadFile;
    case ENOMEM: return ErrorClass::kNoMem;
    default: return ErrorClass::kIo;
  }
}

[[noreturn]] void refuse(std::string_view action, const std::string& path, int number = errno) {
  fail(class_of(number), "cannot {} {}: {}", action, in_quotes(path), explain_errno(number));
}

template <typename Call>
auto despite_signals(Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

Fd open_by_name(const std::string& path, const Storage::Opening& how) {
  const auto open_with = [&](int flags) {
    return Fd(despite_signals(
        [&] { return open(path.c_str(), how.flags | flags | O_CLOEXEC, how.permissions); }));
  };
  const FileSystem system = file_system_along(path);
  const bool on_nfs = system == FileSystem::kNfs;
  if (on_nfs) refresh_names(path);
  if (system == FileSystem::kLustre && (how.flags & O_CREAT) != 0 && how.striping != Striping{}) {
    if (Fd file = open_with(O_EXCL | kDelayStripes)) {
      set_striping(file, how.striping);
      return file;
    }
  }
  if (Fd file = open_with(0)) return file;
  // A directory that changes twice in one tick of the server's clock seems unchanged the second
  // time. Only O_CREAT makes the client ask for the name regardless.
  if (errno == ENOENT && on_nfs && how.follows_creation) {
    if (Fd file = open_with(O_CREAT)) return file;
  }
  refuse("open", path);
}

}  // namespace

Storage::Lock::Lock(Storage& storage, const Run& range, Direction direction, Contention contention)
    : storage_(storage), range_(range), among_threads_(storage.locking_) {
  short type = direction == Direction::kRead ? F_RDLCK : F_WRLCK;
  const int command = contention == Contention::kWaits ? F_OFD_SETLKW : F_OFD_SETLK;
  if (storage_.control_lock(command, type, range_) < 0) {
    refuse("take the lock that atomic mode needs on", storage.path_);
  }
}

Storage::Lock::~Lock() {
  short type = F_UNLCK;
  storage_.control_lock(F_OFD_SETLKW, type, range_);
}

bool Storage::sees_lock(const Run& range) const {
  short type = F_WRLCK;
  return control_lock(F_OFD_GETLK, type, range) == 0 && type != F_UNLCK;
}

// Unlike a process's locks, an opening's are not dropped when the program closes another one.
int Storage::control_lock(int command, short& type, const Run& range) const {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = range.start;
  lock.l_len = range.size;
  const int result = despite_signals([&] { return fcntl(fd_.get(), command, &lock); });
  type = lock.l_type;
  return result;
}

void Storage::open(std::string path, const Opening& how, const Tunables& tunables) {
  path_ = std::move(path);
  fd_ = open_by_name(path_, how);
  struct stat status {};
  if (fstat(fd_.get(), &status) < 0) refuse("open", path_);
  if (S_ISDIR(status.st_mode)) refuse("open", path_, EISDIR);
  identity_ = {status.st_dev, status.st_ino};
  readable_ = (how.flags & O_ACCMODE) != O_WRONLY;
  regular_ = S_ISREG(status.st_mode);
  if (regular_) system_ = file_system_of(fd_, status.st_dev);
  read_step_ = static_cast<Count>(local() ? tunables.file_local_step : tunables.file_remote_step);
  write_step_ = local() ? static_cast<Count>(tunables.file_mapped_step) : read_step_;
  mapped_.open(fd_, readable_, how.lead);
  if (system_ != FileSystem::kNfs) return;

  may_go_stale_ = !how.one_host;
  // The cache writes back whole pages, over what other hosts have put in them.
  if (may_go_stale_ && (how.flags & O_ACCMODE) != O_RDONLY) return expect_changes();
  // The client's own check of its cache goes by time stamps, and some mounts leave it out.
  refresh_attributes(fd_);
  posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED);
}

// On NFS, O_DIRECT asks for no alignment. Unlike locks, it works however the mount was made.
void Storage::expect_changes() {
  if (!may_go_stale_) return;
  if (fcntl(fd_.get(), F_SETFL, O_DIRECT) < 0) refuse("bypass the NFS cache for", path_);
  may_go_stale_ = false;
}

std::optional<Striping> Storage::striping() const {
  return system_ == FileSystem::kLustre ? std::optional(striping_of(fd_)) : std::nullopt;
}

// Unlike fstat, this knows the size of a block device.
Offset Storage::size() const {
  if (system_ == FileSystem::kNfs) refresh_attributes(fd_);
  const Offset end = lseek(fd_.get(), 0, SEEK_END);
  if (end < 0) refuse("find the size of", path_);
  return end;
}

Count Storage::read(Offset offset, MutableBytes room) const {
  Count done = 0;
  while (done < std::ssize(room)) {
    const Count got = despite_signals(
        [&] { return pread(fd_.get(), &room[done], room.size() - done, offset + done); });
    if (got < 0) refuse("read", path_);
    if (got == 0) break;
    done += got;
  }
  return done;
}

// Asking the system for more than the limit would raise SIGXFSZ, which ends the process. The
// program may change the limit, so it is read again each time that the file has doubled.
void Storage::require_allowed(Offset size) {
  if (size <= allowed_size_.load(std::memory_order_relaxed) || !regular_) return;
  const std::size_t limit = soft_limit(RLIMIT_FSIZE);
  const auto wanted = static_cast<std::size_t>(size);
  if (wanted > limit) {
    fail(ErrorClass::kIo, "{} cannot grow past {} bytes, the limit on a file's size (ulimit -f)",
         in_quotes(path_), limit);
  }
  allowed_size_ = static_cast<Offset>(std::min({2 * wanted, limit, std::size_t{kMaxOffset}}));
}

// A write is cut short at the limit or on a full disk, and the next one gives the reason.
void Storage::write(Offset offset, ByteView data) {
  while (!data.empty()) {
    require_allowed(offset + 1);
    const Count put =
        despite_signals([&] { return pwrite(fd_.get(), data.data(), data.size(), offset); });
    if (put <= 0) refuse("write", path_, put == 0 ? ENOSPC : errno);
    changed_.store(true, std::memory_order_release);
    offset += put;
    data = data.subspan(put);
  }
}

void Storage::write(std::vector<Series> series, ByteView data) {
  Clusters clusters(std::move(series), write_step_, MappedWriter::kWidestCluster);
  while (const Cluster* cluster = clusters.next()) {
    write(*cluster, data.first(cluster->size));
    data = data.subspan(cluster->size);
  }
}

// A plain write of the last byte does what a mapping does not: it makes the file long enough,
// though never shorter, and sets its time. If the mapping fails, plain writes find the reason.
void Storage::write(const Cluster& cluster, ByteView data) {
  // A mapping may have the holes allocated too, which must not multiply what the file takes.
  const Count pages = cluster.size + cluster.runs * static_cast<Count>(page_size());
  if (local() && cluster.runs >= kFewestMappedRuns && cluster.range.size <= 3 * pages) {
    write(cluster.range.end() - 1, data.last(1));
    const bool written = mapped_.try_write(cluster, data);
    changed_ = true;
    if (written) return;
  }
  for (const Series& series : cluster.series) {
    for (Count index = 0; index < series.count; ++index, data = data.subspan(series.size)) {
      write(series[index].start, data.first(series.size));
    }
  }
}

// An NFS client does nothing if it believes that the file has that size, so it is asked first.
void Storage::resize(Offset size) {
  if (size > this->size()) require_allowed(size);
  if (despite_signals([&] { return ftruncate(fd_.get(), size); }) < 0) refuse("resize", path_);
  changed_ = true;
}

void Storage::allocate(Offset size) {
  if (size == 0) return;
  if (size > this->size()) require_allowed(size);
  if (despite_signals([&] { return fallocate(fd_.get(), 0, 0, size); }) == 0) {
    changed_ = true;
  } else if (errno == EOPNOTSUPP && regular_) {
    allocate_by_writing(size);
  } else {
    refuse("allocate space for", path_);
  }
}

// The C library's way takes a request for each block, and fails on a write-only file.
void Storage::allocate_by_writing(Offset size) {
  constexpr Count kStep = 4 * kMiB;
  constexpr Count kBlock = 512;
  struct stat status {};
  if (fstat(fd_.get(), &status) < 0) refuse("allocate space for", path_);
  const bool fills_holes = readable_ && status.st_blocks * kBlock < status.st_size;
  for (Offset offset = fills_holes ? 0 : status.st_size; offset < size; offset += kStep) {
    Bytes data(std::min(kStep, size - offset));
    if (offset < status.st_size) read(offset, data);
    write(offset, data);
  }
}

void Storage::sync() {
  if (!changed_.exchange(false)) return;
  // A device that keeps nothing back, such as /dev/null, answers EINVAL.
  if (despite_signals([&] { return fdatasync(fd_.get()); }) < 0 && errno != EINVAL) {
    changed_ = true;
    refuse("write out", path_);
  }
}

// A network file system may report a failed write only here.
void Storage::close() {
  mapped_.close();
  if (::close(fd_.release()) < 0 && errno != EINTR) refuse("close", path_);
}

void Storage::abandon() {
  mapped_.close();
  fd_ = {};
}

std::string plain_path(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {
      "daos:",  "gpfs:",    "ime:",    "lustre:", "nfs:", "panfs:",
      "pvfs2:", "quobyte:", "testfs:", "ufs:",    "xfs:"};
  const std::string prefix = to_lower(name.substr(0, name.find(':') + 1));
  if (std::ranges::count(kPrefixes, prefix) != 0) name.remove_prefix(prefix.size());
  return std::string(name);
}

std::string absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  const Owned<char, std::free> directory(getcwd(nullptr, 0));
  if (!directory) refuse("find the directory of", path);
  return fmt::format("{}/{}", directory.get(), path);
}

void remove_file(const std::string& path, Absence absence) {
  if (file_system_along(path) == FileSystem::kNfs) refresh_names(path);
  if (unlink(path.c_str()) == 0 || (errno == ENOENT && absence == Absence::kIgnored)) return;
  refuse("delete", path);
}

}  // namespace railmpi::mpi::file
