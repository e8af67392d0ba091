#include "mpi/file/storage.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "base/text.hpp"

namespace railmpi::mpi::file {
namespace {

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
  fail(class_of(number), "cannot {} {}: {}", action, in_quotes(path), errno_text(number));
}

template <typename Call>
auto despite_signals(Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace

Storage::Lock::Lock(const Storage& storage, const Run& range, Direction direction)
    : storage_(storage), range_(range) {
  if (apply(direction == Direction::kRead ? F_RDLCK : F_WRLCK) < 0) {
    refuse("take the lock that atomic mode needs on", storage.path_);
  }
}

Storage::Lock::~Lock() { apply(F_UNLCK); }

// Unlike a process's locks, an opening's are not dropped when the program closes another one.
int Storage::Lock::apply(short type) const {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = range_.start;
  lock.l_len = range_.size;
  return despite_signals([&] { return fcntl(storage_.fd_.get(), F_OFD_SETLKW, &lock); });
}

Storage::Storage(std::string path, int flags, mode_t permissions)
    : path_(std::move(path)),
      fd_(despite_signals([&] { return open(path_.c_str(), flags | O_CLOEXEC, permissions); })) {
  struct stat status {};
  if (!fd_ || fstat(fd_.get(), &status) < 0) refuse("open", path_);
  if (S_ISDIR(status.st_mode)) refuse("open", path_, EISDIR);
}

// Unlike fstat, this knows the size of a block device.
Offset Storage::size() const {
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

// After a short write, the next one gives the reason.
void Storage::write(Offset offset, ByteView data) {
  std::atomic_ref(changed_).store(true, std::memory_order_relaxed);
  while (!data.empty()) {
    const Count put =
        despite_signals([&] { return pwrite(fd_.get(), data.data(), data.size(), offset); });
    if (put <= 0) refuse("write", path_, put == 0 ? ENOSPC : errno);
    offset += put;
    data = data.subspan(put);
  }
}

void Storage::resize(Offset size) {
  changed_ = true;
  if (despite_signals([&] { return ftruncate(fd_.get(), size); }) < 0) refuse("resize", path_);
}

void Storage::allocate(Offset size) {
  if (size == 0) return;
  changed_ = true;
  int number = EINTR;
  while (number == EINTR) number = posix_fallocate(fd_.get(), 0, size);
  if (number != 0) refuse("allocate space for", path_, number);
}

void Storage::sync() {
  if (!changed_) return;
  // A device that keeps nothing back, such as /dev/null, answers EINVAL.
  if (despite_signals([&] { return fdatasync(fd_.get()); }) < 0 && errno != EINVAL) {
    refuse("write out", path_);
  }
  changed_ = false;
}

// A network file system may report a failed write only here.
void Storage::close() {
  if (::close(fd_.release()) < 0 && errno != EINTR) refuse("close", path_);
}

std::string absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  const Owned<char, std::free> directory(getcwd(nullptr, 0));
  if (!directory) refuse("find the directory of", path);
  return fmt::format("{}/{}", directory.get(), path);
}

void remove_file(const std::string& path, Absence absence) {
  if (unlink(path.c_str()) == 0 || (errno == ENOENT && absence == Absence::kIgnored)) return;
  refuse("delete", path);
}

}  // namespace railmpi::mpi::file
