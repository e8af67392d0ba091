#include "base/system/file_passing.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

#include "base/non_copyable.hpp"
#include "base/system/limits.hpp"
#include "base/system/local_peer.hpp"

namespace railmpi {
namespace {

Fd local_socket(int type) {
  return Fd::checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a local socket");
}

// A packet that holds a secret, and has room for one descriptor.
struct Parcel : NonCopyable {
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

NamedSocket::NamedSocket(int type) : fd(local_socket(type)) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(fd.get(), generic, sizeof address.sun_family) != 0 ||
      getsockname(fd.get(), generic, &length) != 0) {
    fail_errno("cannot name a local socket");
  }
  std::copy_n(address.sun_path, name.size(), name.begin());
}

unsigned fill_address(sockaddr_un& address, const SocketName& name) {
  address.sun_family = AF_UNIX;
  std::ranges::copy(name, address.sun_path);
  return offsetof(sockaddr_un, sun_path) + sizeof name;
}

FileReceiver::FileReceiver() : socket_(SOCK_SEQPACKET) {
  if (listen(socket_.fd.get(), SOMAXCONN) != 0) fail_errno("cannot listen on a local socket");
}

Fd FileReceiver::receive(const Secret& secret) && {
  const Fd listener = std::move(socket_.fd);
  for (;;) {
    const Fd caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (!caller) fail_errno("cannot receive this host's shared memory");
    if (!LocalPeer::behind(caller.get()).is_own_user()) continue;

    Parcel parcel;
    ssize_t size = 0;
    do {
      size = recvmsg(caller.get(), &parcel.message, MSG_CMSG_CLOEXEC);
    } while (size < 0 && errno == EINTR);
    if (size <= 0) continue;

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

void send_file(const SocketName& receiver, const Fd& file, const Secret& secret) {
  const Fd connection = local_socket(SOCK_SEQPACKET);
  sockaddr_un name{};
  const socklen_t length = fill_address(name, receiver);
  while (connect(connection.get(), reinterpret_cast<const sockaddr*>(&name), length) != 0) {
    if (errno == EINTR) continue;
    fail_errno(
        "cannot pass shared memory to a rank of this host (is it in another network "
        "namespace? then use --transport rdma,tcp)");
  }
  // Anyone can take the name of a rank that has died.
  if (const LocalPeer peer = LocalPeer::behind(connection.get()); !peer.is_own_user()) {
    fail("cannot share memory with a process of another user, {}; use --transport rdma,tcp",
         peer.user);
  }
  Parcel parcel;
  parcel.secret = secret;
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int number = file.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  if (!send_with_descriptor(connection.get(), parcel.message)) {
    fail_errno("cannot pass shared memory to a rank of this host");
  }
}

}  // namespace railmpi
