#include "bootstrap/agent/protocol.hpp"

#include <array>
#include <cerrno>

#include "base/system/limits.hpp"
#include "bootstrap/hex.hpp"

namespace railmpi::bootstrap {
namespace {

// One Answer, with room for one descriptor.
struct Envelope {
  explicit Envelope(Answer& answer) : data{&answer, sizeof answer} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec data;
  msghdr header{};
};

}  // namespace

Ticket Ticket::parse(std::string_view text) {
  const Bytes bytes = from_hex(text).value_or(Bytes());
  if (bytes.size() != sizeof(Ticket) || ByteReader(bytes).get<Ticket>().version != kLaunchVersion) {
    fail("{} was not set by the mpiexec of this library, RailMPI {}", kAgentVariable,
         RAILMPI_VERSION);
  }
  return ByteReader(bytes).get<Ticket>();
}

std::string Ticket::text() const { return to_hex(bytes_of(*this)); }

AgentAddress::AgentAddress(std::uint64_t socket_number)
    : AgentAddress(fmt::format("railmpi-agent-{:016x}", socket_number)) {}

AgentAddress::AgentAddress(std::string_view name) {
  name = name.substr(0, sizeof address.sun_path - 1);
  address.sun_family = AF_UNIX;
  name.copy(&address.sun_path[1], name.size());
  size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
}

Bytes make_frame(std::uint32_t kind, ByteView payload) {
  static_assert(sizeof(FrameHeader) == 2 * sizeof(std::uint32_t));
  return ByteWriter().put(kind).put_sized(payload).take();
}

void send_answer(int socket, const Answer& answer, const Fd& table) {
  Answer copy = answer;
  Envelope envelope(copy);
  if (table) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    const int number = table.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  } else {
    envelope.header.msg_controllen = 0;
  }
  // A rank has one request open and one reply on its way at most, so there is always room.
  if (!send_with_descriptor(socket, envelope.header) && errno != EPIPE && errno != ECONNRESET) {
    fail_errno("cannot answer a rank");
  }
}

bool receive_answer(int socket, Answer& answer, Fd& table) {
  Envelope envelope(answer);
  ssize_t received = 0;
  do {
    received = recvmsg(socket, &envelope.header, MSG_WAITALL | MSG_CMSG_CLOEXEC);
  } while (received < 0 && errno == EINTR);
  if (received != sizeof answer) return false;
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) {
    fail("cannot receive the job's table: too many files are open (see ulimit -n)");
  }
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    table = Fd(number);
  }
  return true;
}

}  // namespace railmpi::bootstrap
