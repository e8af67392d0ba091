#include "transport/shm/doorbell.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

#include "base/pinned.hpp"

namespace railmpi::transport::shm {
namespace {

constexpr socklen_t kNameLength = offsetof(sockaddr_un, sun_path) + sizeof(Doorbell::Address);

sockaddr_un name_of(const Doorbell::Address& address) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  std::copy(address.begin(), address.end(), name.sun_path);
  return name;
}

// A datagram that holds a secret, and has room for one descriptor.
struct Parcel : Pinned {
  Parcel() {
    message.msg_iov = &content;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }

  Secret secret;
  iovec content{&secret, sizeof secret};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

}  // namespace

Doorbell::Doorbell()
    : socket_(Fd::checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a local socket")) {
  sockaddr_un name = name_of({});
  socklen_t length = sizeof name;
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  if (bind(fd(), generic, sizeof name.sun_family) != 0 ||
      getsockname(fd(), generic, &length) != 0) {
    fail_errno("cannot name a local socket");
  }
  std::copy_n(name.sun_path, address_.size(), address_.begin());
}

void Doorbell::ring(const Address& other) const {
  const sockaddr_un name = name_of(other);
  const char chime = 0;
  // A failure delays the sleeper at worst: its sleep is bounded.
  sendto(fd(), &chime, sizeof chime, MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&name), kNameLength);
}

void Doorbell::silence() const {
  char chime = 0;
  recv(fd(), &chime, sizeof chime, MSG_DONTWAIT);
}

void Doorbell::send_file(const Address& other, const Fd& file, const Secret& secret) const {
  sockaddr_un name = name_of(other);
  Parcel parcel;
  parcel.secret = secret;
  parcel.message.msg_name = &name;
  parcel.message.msg_namelen = kNameLength;
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int number = file.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  while (sendmsg(fd(), &parcel.message, MSG_NOSIGNAL) < 0) {
    if (errno == EINTR) continue;
    fail_errno(
        "cannot pass shared memory to a rank of this host (is it in another network "
        "namespace? then use --transport rdma,tcp)");
  }
}

Fd Doorbell::receive_file(const Secret& secret) const {
  for (;;) {
    Parcel parcel;
    const ssize_t size = recvmsg(fd(), &parcel.message, MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) fail_errno("cannot receive this host's shared memory");

    int number = -1;
    const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
      std::memcpy(&number, CMSG_DATA(header), sizeof number);
    }
    Fd file(number);
    if (size != sizeof secret || parcel.secret != secret) continue;
    if (!file) fail("cannot receive this host's shared memory: too many open files");
    return file;
  }
}

}  // namespace railmpi::transport::shm
