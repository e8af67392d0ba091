#include "fabric/path_records/host/cache_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "fabric/path_records/cache.hpp"

namespace railmpi::fabric::paths {
namespace {

std::string folder_path(const std::string& parent) {
  return fmt::format("{}/railmpi-paths-{}", parent, geteuid());
}

std::string file_name(const Address& source) {
  return fmt::format("{}.v{}", source.to_gid_string(), kCacheFormat);
}

// Anyone may have made something of that name beforehand.
Fd open_own_folder(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    fail_errno("cannot make {}", in_quotes(path));
  }
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts {};
  if (!folder || fstat(folder.get(), &facts) != 0) fail_errno("cannot open {}", in_quotes(path));
  if (facts.st_uid != geteuid()) fail("{} belongs to another user", in_quotes(path));
  if ((facts.st_mode & ACCESSPERMS) != S_IRWXU && fchmod(folder.get(), S_IRWXU) != 0) {
    fail_errno("cannot make {} private", in_quotes(path));
  }
  return folder;
}

bool is_private_file(const Fd& file) {
  struct stat facts {};
  return file && fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) &&
         facts.st_uid == geteuid() && (facts.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
         facts.st_nlink == 1;
}

// One that others could have written, or may still have open, is replaced.
Fd open_own_file(const std::string& parent, const Address& source) {
  const Fd folder = open_own_folder(folder_path(parent));
  const std::string name = file_name(source);
  const auto open_it = [&] {
    return Fd(openat(folder.get(), name.c_str(),
                     O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
  };
  if (Fd file = open_it(); is_private_file(file)) return file;
  unlinkat(folder.get(), name.c_str(), 0);
  Fd file = open_it();
  if (!file) fail_errno("cannot open {}", in_quotes(cache_path(parent, source)));
  if (!is_private_file(file)) fail("cannot make {} private", in_quotes(cache_path(parent, source)));
  return file;
}

// It is not mapped, since a file that is cut short or a full /dev/shm would then kill the job. If
// the file fails, the process goes on with a cache of its own.
class CacheFile final : public Storage {
 public:
  CacheFile(std::string parent, const Address& source)
      : parent_(std::move(parent)), source_(source), file_(open_own_file(parent_, source)) {}

  bool try_lock() override {
    // A user's files in /dev/shm may be removed when the last login ends.
    if (file_ && !is_private_file(file_)) reopen();
    return !file_ || flock(file_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  }

  void unlock() override {
    if (file_) flock(file_.get(), LOCK_UN);
  }

  void read(std::size_t block, MutableBytes into) override {
    if (!file_) return spare_.read(block, into);
    const ssize_t got = pread(file_.get(), into.data(), into.size(), block * kBlockSize);
    std::ranges::fill(into.subspan(std::max<ssize_t>(got, 0)), std::byte());
  }

  void write(std::size_t block, ByteView bytes) override {
    if (file_ &&
        pwrite(file_.get(), bytes.data(), bytes.size(), block * kBlockSize) != std::ssize(bytes)) {
      file_ = {};
    }
    if (!file_) spare_.write(block, bytes);
  }

  void clear() override {
    if (file_ && ftruncate(file_.get(), 0) != 0) file_ = {};
    spare_.clear();
  }

 private:
  void reopen() {
    try {
      file_ = open_own_file(parent_, source_);
    } catch (const Error&) {
      file_ = {};
    }
  }

  std::string parent_;
  Address source_;
  Fd file_;
  MemoryStorage spare_;
};

}  // namespace

std::shared_ptr<Storage> open_shared_storage(const std::string& parent, const Address& source) {
  return std::make_shared<CacheFile>(parent, source);
}

std::string cache_path(const std::string& parent, const Address& source) {
  return folder_path(parent) + '/' + file_name(source);
}

std::vector<Address> cached_sources(const std::string& parent) {
  const Owned<DIR, closedir> folder(opendir(folder_path(parent).c_str()));
  if (!folder && errno != ENOENT) fail_errno("cannot open {}", in_quotes(folder_path(parent)));
  std::vector<Address> sources;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    const std::optional<Address> source = Address::parse(name.substr(0, name.rfind('.')));
    if (source && name == file_name(*source)) sources.push_back(*source);
  }
  std::ranges::sort(sources);
  return sources;
}

}  // namespace railmpi::fabric::paths
