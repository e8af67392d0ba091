#include "launcher/output/output_files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <set>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "bootstrap/io.hpp"

namespace railmpi::launcher {
namespace {

// A job may have far more ranks than we have descriptors.
constexpr std::size_t kMostOpenFiles = 128;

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
    if (open_.size() == kMostOpenFiles) open_.erase(std::prev(open_.end()));
    const bool is_new = begun_.insert(path).second;
    std::error_code ignored;
    if (is_new) create_directories(std::filesystem::path(path).parent_path(), ignored);
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | (is_new ? O_TRUNC : 0);
    Fd file = Fd::checked(open(path.c_str(), flags, 0666), "write to " + in_quotes(path));
    return open_.emplace(path, std::move(file)).first->second.get();
  }

  std::set<std::string> begun_;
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
