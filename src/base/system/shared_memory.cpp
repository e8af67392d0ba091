// `ulimit -f` applies to a memfd too, but not to a System V segment. Memory past that limit is
// therefore a segment, and its file stays empty and has the segment's id as its offset.
#include "base/system/shared_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/system/limits.hpp"

namespace railmpi {

SharedSegment SharedSegment::create(std::size_t size) {
  const int id = shmget(IPC_PRIVATE, size, S_IRUSR | S_IWUSR | SHM_NORESERVE);
  if (id < 0) return {};
  // Linux keeps a removed segment, and lets others attach it, until its last user has gone.
  const auto remove = [](const int* number) { shmctl(*number, IPC_RMID, nullptr); };
  const std::unique_ptr<const int, decltype(remove)> remover(&id, remove);
  return attach(id, size);
}

SharedSegment SharedSegment::attach(int id, std::size_t size) {
  shmid_ds segment{};
  if (shmctl(id, IPC_STAT, &segment) != 0) return {};
  if (segment.shm_segsz != size || segment.shm_perm.cuid != geteuid()) {
    errno = EINVAL;
    return {};
  }
  Mapping place = Mapping::anonymous(size);
  if (shmat(id, place.data(), SHM_REMAP) != place.data()) return {};
  madvise(place.data(), size, MADV_NOHUGEPAGE);
  return {id, std::move(place)};
}

SharedMemory SharedMemory::create(const char* name, std::size_t size) {
  Fd file = Fd::checked(memfd_create(name, MFD_CLOEXEC), "create shared memory");
  Mapping mapping;
  if (size > soft_limit(RLIMIT_FSIZE)) {
    SharedSegment segment = SharedSegment::create(size);
    if (!segment) {
      fail_errno("cannot make {} bytes of shared memory as a file ({}) or as a System V segment",
                 size, explain_errno(EFBIG));
    }
    lseek(file.get(), segment.id, SEEK_SET);
    mapping = std::move(segment.mapping);
  } else if (ftruncate(file.get(), static_cast<off_t>(size)) == 0) {
    mapping = Mapping::shared(file, size);
  } else {
    fail_errno("cannot make {} bytes of shared memory", size);
  }
  return {std::move(file), std::move(mapping)};
}

Mapping SharedMemory::map(const Fd& file, std::size_t size) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || status.st_size != 0) return Mapping::shared(file, size);
  SharedSegment segment =
      SharedSegment::attach(static_cast<int>(lseek(file.get(), 0, SEEK_CUR)), size);
  if (!segment) {
    fail_errno(
        "cannot find this host's shared memory, which is a System V segment because it exceeds "
        "`ulimit -f` (is this rank in another IPC namespace?)");
  }
  return std::move(segment.mapping);
}

}  // namespace railmpi
