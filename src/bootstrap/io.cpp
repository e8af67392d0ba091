#include "bootstrap/io.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace railmpi::bootstrap {
namespace {

bool put_all(int fd, ByteView bytes, ssize_t (*put)(int, const void*, std::size_t)) {
  while (!bytes.empty()) {
    const ssize_t written = put(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool write_all(int fd, ByteView bytes) { return put_all(fd, bytes, write); }

bool send_all(int socket, ByteView bytes) {
  return put_all(socket, bytes, [](int fd, const void* data, std::size_t size) {
    return send(fd, data, size, MSG_NOSIGNAL);
  });
}

void wait_until_read(int fd, unsigned long request) {
  constexpr int kMostMilliseconds = 2000;
  struct stat status {};
  if (fstat(fd, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) return;
  for (int waited = 0; waited < kMostMilliseconds; ++waited) {
    int unread = 0;
    if (ioctl(fd, request, &unread) != 0 || unread == 0) return;
    poll(nullptr, 0, 1);
  }
}

}  // namespace railmpi::bootstrap
