#pragma once

#include <array>

#include "base/handles.hpp"
#include "base/identity.hpp"

namespace railmpi::transport::shm {

// A datagram socket with no file. Unlike a futex it can be awaited together with the network, and
// it can carry the descriptor of the host's shared memory.
class Doorbell {
 public:
  // The kernel names a socket in the abstract namespace with a zero and five hexadecimal digits.
  using Address = std::array<char, 6>;

  Doorbell();

  int fd() const { return socket_.get(); }
  const Address& address() const { return address_; }

  void ring(const Address& other) const;
  void silence() const;

  void send_file(const Address& other, const Fd& file, const Secret& secret) const;
  // Waits for a descriptor that comes with the secret, and drops whatever else arrives.
  Fd receive_file(const Secret& secret) const;

 private:
  Fd socket_;
  Address address_{};
};

}  // namespace railmpi::transport::shm
