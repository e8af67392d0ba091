#pragma once

#include "base/system/file_passing.hpp"

namespace railmpi::transport::shm {

// Wakes a rank that sleeps. It is a datagram socket with no file, because unlike a futex that can
// be awaited together with the network.
class Doorbell {
 public:
  struct Address {
    SocketName name;
    // Any user can find the name. The kernel drops a datagram that is not this number.
    std::uint32_t token;
  };

  Doorbell();

  int fd() const { return socket_.fd.get(); }
  Address address() const { return {socket_.name, token_}; }

  void ring(const Address& other) const;
  void silence() const;

 private:
  NamedSocket socket_;
  std::uint32_t token_;
};

}  // namespace railmpi::transport::shm
