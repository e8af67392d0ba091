#include "bootstrap/agent/lost_ticket.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/system/local_peer.hpp"

namespace railmpi::bootstrap {

AgentAddress ticket_desk_of(pid_t agent) {
  // Containers that share the host's network may each have a process of this number.
  struct stat space {};
  stat("/proc/self/ns/pid", &space);
  return AgentAddress(fmt::format("railmpi-tickets-{}-{}", space.st_ino, agent));
}

std::string ask_for_lost_ticket() {
  const pid_t leader = getsid(0);
  const AgentAddress address = ticket_desk_of(leader);
  // It does not wait until it knows who listens.
  const Fd desk(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (leader <= 0 || connect(desk.get(), address.get(), address.size) != 0 ||
      LocalPeer::behind(desk.get()).process != leader) {
    return {};
  }
  fcntl(desk.get(), F_SETFL, 0);
  std::string ticket(2 * sizeof(Ticket), '\0');
  ssize_t size = 0;
  do {
    size = recv(desk.get(), ticket.data(), ticket.size(), MSG_WAITALL);
  } while (size < 0 && errno == EINTR);
  return size == std::ssize(ticket) ? ticket : "";
}

}  // namespace railmpi::bootstrap
