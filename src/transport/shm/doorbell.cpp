#include "transport/shm/doorbell.hpp"

#include <linux/filter.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace railmpi::transport::shm {
namespace {

// Where a sandbox has no filters, a stranger can wake the rank, but tell it nothing.
void admit_only(const Fd& socket, std::uint32_t token) {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, ntohl(token)},
                                    {BPF_RET | BPF_K, 0, 0, sizeof token},
                                    {BPF_RET | BPF_K, 0, 0, 0}}};
  const sock_fprog filter{steps.size(), steps.data()};
  setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

}  // namespace

Doorbell::Doorbell() : socket_(SOCK_DGRAM), token_(static_cast<std::uint32_t>(random_number())) {
  admit_only(socket_.fd, token_);
}

void Doorbell::ring(const Address& other) const {
  sockaddr_un name{};
  const socklen_t length = fill_address(name, other.name);
  // A failure delays the sleeper at worst: its sleep is bounded.
  sendto(fd(), &other.token, sizeof other.token, MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&name), length);
}

void Doorbell::silence() const {
  char token = 0;
  recv(fd(), &token, sizeof token, MSG_DONTWAIT);
}

}  // namespace railmpi::transport::shm
