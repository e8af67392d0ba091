// Gives a socket references to the pages of a large message, by way of a pipe. That spares the
// kernel a copy and the pages to copy into, which are half of what TCP costs.
//
// The memory must stay as it is until the peer has all of it. The source of a read does.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/handles.hpp"

namespace railmpi::transport::tcp {

// One pipe serves all of a rank's sockets. While it holds bytes that one has not taken, the others
// must copy.
class Splicer {
 public:
  bool serves(int socket) const { return works_ && (staged_ == 0 || socket == socket_); }
  // As send(2). What a call leaves of `bytes` must be given to the next for that socket.
  ssize_t send(int socket, ByteView bytes);
  // Drops what is on its way to the socket.
  void forget(int socket);

 private:
  bool stage(ByteView bytes);

  std::optional<Pipe> pipe_;
  int socket_ = -1;
  std::size_t staged_ = 0;
  bool works_ = true;
};

}  // namespace railmpi::transport::tcp
