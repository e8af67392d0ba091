#include "launcher/output/output_files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "bootstrap/io.hpp"
#include "launcher/stream.hpp"

namespace railmpi::launcher {
namespace {

// A job may have far more ranks than we have descriptors, and the logins need most of those.
std::size_t most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 8, 1, 128);
}

// A file may have several names.
using FileIdentity = std::pair<dev_t, ino_t>;

std::optional<FileIdentity> identity_of_regular_file(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

bool read_whole(int socket, MutableBytes room) {
  while (!room.empty()) {
    const ssize_t size = read(socket, room.data(), room.size());
    if (size > 0) {
      room = room.subspan(static_cast<std::size_t>(size));
    } else if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd readable{socket, POLLIN, 0};
      poll(&readable, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

class OutputFiles {
 public:
  void append(const std::string& path, ByteView bytes) {
    if (!bootstrap::write_all(descriptor_of(path), bytes)) {
      fail_errno("cannot write to {}", in_quotes(path));
    }
  }

 private:
  int descriptor_of(const std::string& path) {
    if (const auto found = open_.find(path); found != open_.end()) return found->second.get();
    if (open_.size() == most_open_) open_.erase(std::prev(open_.end()));
    return open_.emplace(path, open_file(path)).first->second.get();
  }

  Fd open_file(const std::string& path) {
    std::error_code ignored;
    if (paths_.insert(path).second) {
      create_directories(std::filesystem::path(path).parent_path(), ignored);
    }
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;
    Fd file = Fd::checked(open(path.c_str(), flags, 0666), "write to " + in_quotes(path));
    const std::optional<FileIdentity> identity = identity_of_regular_file(file.get());
    if (!identity) return file;
    // As with /dev/stdout in a batch job, whose log must keep what it has.
    for (const int own : {STDOUT_FILENO, STDERR_FILENO}) {
      if (identity == identity_of_regular_file(own)) return duplicate(own);
    }
    if (begun_.insert(*identity).second && ftruncate(file.get(), 0) != 0) {
      fail_errno("cannot write to {}", in_quotes(path));
    }
    return file;
  }

  const std::size_t most_open_ = most_open_files();
  std::set<std::string> paths_;
  std::set<FileIdentity> begun_;
  std::map<std::string, Fd> open_;
};

}  // namespace

Bytes file_record(std::string_view path, ByteView bytes) {
  const Bytes body = ByteWriter().put_text(path).put_raw(bytes).take();
  return ByteWriter().put(std::uint64_t{body.size()}).put_raw(body).take();
}

std::string write_file_records(int socket) {
  OutputFiles files;
  Bytes body;
  try {
    for (std::uint64_t size = 0; read_whole(socket, room_of(size));) {
      body.resize(size);
      if (!read_whole(socket, body)) break;
      ByteReader reader(body);
      const std::string path(reader.get_text());
      files.append(path, reader.rest());
    }
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

}  // namespace railmpi::launcher
