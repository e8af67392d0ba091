#include "transport/shm/doorbell.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

#include "base/non_copyable.hpp"
#include "base/system/limits.hpp"
#include "base/system/local_peer.hpp"

namespace railmpi::transport::shm {
namespace {

constexpr socklen_t kNameLength = offsetof(sockaddr_un, sun_path) + sizeof(Doorbell::Name);

sockaddr_un name_of(const Doorbell::Name& address) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  std::copy(address.begin(), address.end(), name.sun_path);
  return name;
}

Fd local_socket(int type) {
  return Fd::checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a local socket");
}

Doorbell::Name bind_to_any_name(const Fd& socket) {
  sockaddr_un name = name_of({});
  socklen_t length = sizeof name;
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  if (bind(socket.get(), generic, sizeof name.sun_family) != 0 ||
      getsockname(socket.get(), generic, &length) != 0) {
    fail_errno("cannot name a local socket");
  }
  Doorbell::Name given{};
  std::copy_n(name.sun_path, given.size(), given.begin());
  return given;
}

// Where a sandbox has no filters, a stranger can wake the rank, but tell it nothing.
void admit_only(const Fd& socket, std::uint32_t chime) {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, ntohl(chime)},
                                    {BPF_RET | BPF_K, 0, 0, sizeof chime},
                                    {BPF_RET | BPF_K, 0, 0, 0}}};
  const sock_fprog filter{steps.size(), steps.data()};
  setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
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

Doorbell::Doorbell(Door door)
    : socket_(local_socket(SOCK_DGRAM)),
      address_{.bell = {}, .door = {}, .chime = static_cast<std::uint32_t>(random_number())} {
  admit_only(socket_, address_.chime);
  address_.bell = bind_to_any_name(socket_);
  if (door == Door::kNone) return;
  door_ = local_socket(SOCK_SEQPACKET);
  address_.door = bind_to_any_name(door_);
  if (listen(door_.get(), SOMAXCONN) != 0) fail_errno("cannot listen on a local socket");
}

void Doorbell::ring(const Address& other) const {
  const sockaddr_un name = name_of(other.bell);
  // A failure delays the sleeper at worst: its sleep is bounded.
  sendto(fd(), &other.chime, sizeof other.chime, MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&name), kNameLength);
}

void Doorbell::silence() const {
  char chime = 0;
  recv(fd(), &chime, sizeof chime, MSG_DONTWAIT);
}

void Doorbell::send_file(const Address& other, const Fd& file, const Secret& secret) {
  door_ = {};
  const Fd connection = local_socket(SOCK_SEQPACKET);
  const sockaddr_un name = name_of(other.door);
  while (connect(connection.get(), reinterpret_cast<const sockaddr*>(&name), kNameLength) != 0) {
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

Fd Doorbell::receive_file(const Secret& secret) {
  const Fd door = std::move(door_);
  for (;;) {
    const Fd caller(accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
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

}  // namespace railmpi::transport::shm
