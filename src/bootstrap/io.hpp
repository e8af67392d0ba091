#pragma once

#include "base/bytes.hpp"

namespace railmpi::bootstrap {

// Waits until all is written, even to a descriptor that does not block. On failure errno says why.
bool write_all(int fd, ByteView bytes);
// The same for a socket, without SIGPIPE.
bool send_all(int socket, ByteView bytes);

// Waits a moment at most, until the reader has taken all that was written. The ioctl `request`
// counts what is left: FIONREAD for a pipe, SIOCOUTQ for a local socket.
void wait_until_read(int fd, unsigned long request);

}  // namespace railmpi::bootstrap
