#include "memory/snapshot.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/system/limits.hpp"

namespace railmpi {
namespace {

using Source = Snapshot::Source;

// No more than this is on its way to a disk, and so takes memory.
constexpr off_t kLargestStretch = 16 * kMiB;
// Most children only call exec, so their copies must leave room. Those that are made at once take
// this part of it between them, and a larger one waits for its turn and takes the next.
constexpr std::size_t kPartAtOnce = 4;
constexpr std::size_t kPartInTurn = 2;

// Among the processes that have a file. The kernel ends the turn of one that dies.
class Turn : NonCopyable {
 public:
  explicit Turn(const Fd& file) : file_(file) { set(F_WRLCK); }
  ~Turn() { set(F_UNLCK); }

 private:
  void set(short type) {
    struct flock lock {};
    lock.l_type = type;
    while (fcntl(file_.get(), F_SETLKW, &lock) != 0 && errno == EINTR) {
    }
  }

  const Fd& file_;
};

// Calls `visit(offset in the file, offset in the copy, size)` for as long as that succeeds.
template <typename Visit>
bool visit_touched(const Source& source, Visit visit) {
  const int file = source.file.get();
  const auto first = static_cast<off_t>(source.offsets.begin);
  const auto last = static_cast<off_t>(source.offsets.end);
  // To find a hole takes a look at each page before it, so one is not looked for twice.
  for (off_t at = first, hole = first; at < last;) {
    if (at >= hole) {
      at = lseek(file, at, SEEK_DATA);
      if (at < 0 || at >= last) return at >= 0 || errno == ENXIO;
      hole = std::min(lseek(file, at, SEEK_HOLE), last);
      if (hole < 0) return false;
      // Another thread has just freed it.
      if (hole == at) continue;
    }
    const off_t size = std::min(hole - at, kLargestStretch);
    if (!visit(at, at - first, size)) return false;
    at += size;
  }
  return true;
}

void* map_privately(std::size_t size, const Fd& file = {}) {
  const int flags = MAP_PRIVATE | MAP_NORESERVE | (file ? 0 : MAP_ANONYMOUS);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  // It would take more than was counted.
  madvise(start, size, MADV_NOHUGEPAGE);
  return start;
}

void* copy_to_memory(const Source& source) {
  auto* const copy = static_cast<std::byte*>(map_privately(source.offsets.size()));
  const auto read = [&](off_t from, off_t to, off_t size) {
    return pread(source.file.get(), copy + to, size, from) == size;
  };
  if (copy == nullptr || visit_touched(source, read)) return copy;
  munmap(copy, source.offsets.size());
  return nullptr;
}

bool is_disk_with_room(const char* folder, std::size_t size) {
  struct statfs disk {};
  return folder != nullptr && statfs(folder, &disk) == 0 && disk.f_type != TMPFS_MAGIC &&
         disk.f_type != RAMFS_MAGIC && size <= disk.f_bavail * disk.f_bsize / kPartInTurn;
}

void* copy_to_disk(const Source& source, const char* folder) {
  // NFS and Lustre lack O_TMPFILE.
  std::string path = std::string(folder) + "/railmpi-fork-XXXXXX";
  const Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) return nullptr;
  unlink(path.c_str());
  // Pages that are not on the disk yet cannot make way for others.
  off_t unwritten = 0;
  const auto write_out = [&] {
    unwritten = 0;
    return fdatasync(file.get()) == 0;
  };
  const auto write = [&](off_t from, off_t to, off_t size) {
    // The program may have protected its own mapping, and sendfile() refuses such high offsets.
    void* pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, source.file.get(), from);
    if (pages == MAP_FAILED) return false;
    const bool is_whole = pwrite(file.get(), pages, size, to) == size;
    munmap(pages, size);
    return is_whole && ((unwritten += size) < kLargestStretch || write_out());
  };
  const std::size_t size = source.offsets.size();
  const bool is_written = ftruncate(file.get(), static_cast<off_t>(size)) == 0 &&
                          visit_touched(source, write) && write_out();
  return is_written ? map_privately(size, file) : nullptr;
}

void* copy_anywhere(const Source& source) {
  std::size_t touched = 0;
  visit_touched(source, [&](off_t /*from*/, off_t /*to*/, off_t size) {
    touched += size;
    return true;
  });
  std::optional<Turn> turn;
  if (touched > source.memory_left() / kPartAtOnce / source.sharers) turn.emplace(source.file);
  if (!turn || touched <= source.memory_left() / kPartInTurn) {
    if (void* copy = copy_to_memory(source)) return copy;
  }
  turn.reset();
  // To write past this limit raises a signal.
  if (source.offsets.size() > soft_limit(RLIMIT_FSIZE)) return nullptr;
  // A host without a disk has only the last, which is where a checkpoint would go too.
  for (const char* folder :
       std::initializer_list<const char*>{std::getenv("TMPDIR"), "/tmp", "/var/tmp", "."}) {
    if (!is_disk_with_room(folder, touched)) continue;
    if (void* copy = copy_to_disk(source, folder)) return copy;
  }
  return nullptr;
}

}  // namespace

Snapshot::Snapshot(const Source& source) : size_(source.offsets.size()) {
  try {
    copy_ = copy_anywhere(source);
  } catch (const std::bad_alloc&) {
    // It must not leave through fork(), and means that there is no room.
    copy_ = nullptr;
  }
}

Snapshot::~Snapshot() {
  if (exists()) munmap(copy_, size_);
}

bool Snapshot::move_to(void* place) {
  if (!exists() || mremap(copy_, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED, place) != place) {
    return false;
  }
  copy_ = nullptr;
  return true;
}

}  // namespace railmpi
