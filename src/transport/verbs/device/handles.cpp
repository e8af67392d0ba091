#include "transport/verbs/device/handles.hpp"

#include <fcntl.h>

namespace railmpi::transport::verbs {

void check(int result, std::string_view action) {
  // Some providers return -1 and set errno instead.
  if (result != 0) fail("cannot {}: {}", action, errno_text(result > 0 ? result : errno));
}

void set_nonblocking(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) {
    fail_errno("cannot make descriptor {} non-blocking", fd);
  }
}

}  // namespace railmpi::transport::verbs
