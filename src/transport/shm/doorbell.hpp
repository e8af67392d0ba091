#pragma once

#include <array>
#include <cstdint>

#include "base/handles.hpp"
#include "base/identity.hpp"

namespace railmpi::transport::shm {

// A datagram socket with no file. Unlike a futex it can be awaited together with the network.
// Beside it is a door, through which the descriptor of the host's shared memory comes once.
class Doorbell {
 public:
  // The kernel names a socket in the abstract namespace with a zero and five hexadecimal digits.
  using Name = std::array<char, 6>;

  struct Address {
    Name bell;
    Name door;
    // Any user can find the names. The kernel drops a datagram that is not this number.
    std::uint32_t chime;
  };

  enum class Door : std::uint8_t { kOpen, kNone };

  explicit Doorbell(Door door = Door::kOpen);

  int fd() const { return socket_.get(); }
  const Address& address() const { return address_; }

  void ring(const Address& other) const;
  void silence() const;

  // Each of these two closes the door, and deals only with a process of this user.
  void send_file(const Address& other, const Fd& file, const Secret& secret);
  // Waits for a descriptor that comes with the secret, and drops whatever else arrives.
  Fd receive_file(const Secret& secret);

 private:
  Fd socket_;
  Fd door_;
  Address address_;
};

}  // namespace railmpi::transport::shm
