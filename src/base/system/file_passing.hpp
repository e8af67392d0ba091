// Hands a descriptor to another process of this host and this user, such as that of shared memory.
#pragma once

#include <sys/un.h>

#include <array>

#include "base/handles.hpp"
#include "base/identity.hpp"

namespace railmpi {

// The kernel names a socket in the abstract namespace with a zero and five hexadecimal digits.
using SocketName = std::array<char, 6>;

// A local socket with such a name.
struct NamedSocket {
  explicit NamedSocket(int type);

  Fd fd;
  SocketName name{};
};

// Returns the length of the address.
unsigned fill_address(sockaddr_un& address, const SocketName& name);

// Takes one descriptor.
class FileReceiver {
 public:
  FileReceiver();

  const SocketName& name() const { return socket_.name; }
  // Waits for a descriptor that comes with the secret, and drops whatever else arrives.
  Fd receive(const Secret& secret) &&;

 private:
  NamedSocket socket_;
};

void send_file(const SocketName& receiver, const Fd& file, const Secret& secret);

}  // namespace railmpi
