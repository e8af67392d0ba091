#include "launcher/agent/ticket_desk.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/system/local_peer.hpp"
#include "bootstrap/agent/lost_ticket.hpp"
#include "bootstrap/io.hpp"
#include "launcher/process.hpp"

namespace railmpi::launcher {

TicketDesk::TicketDesk(EventLoop& loop, TicketOf ticket_of)
    : ticket_of_(std::move(ticket_of)),
      listener_(Fd::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                            "create a socket")) {
  const bootstrap::AgentAddress address = bootstrap::ticket_desk_of(getpid());
  // Anyone can guess the name and take it first. That must not end the job.
  if (bind(listener_.get(), address.get(), address.size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    return;
  }
  watch_.emplace(loop, listener_.get(), Readiness::kReadable, Urgency::kData,
                 [this] { serve_caller(); });
}

void TicketDesk::serve_caller() const {
  const Fd caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    fail_errno("cannot accept a rank's connection");
  }
  for (auto process = read_process(LocalPeer::behind(caller.get()).process); process;
       process = read_process(process->parent)) {
    if (const std::optional<std::string> ticket = ticket_of_(process->id)) {
      bootstrap::send_all(caller.get(), text_bytes(*ticket));
      return;
    }
  }
}

}  // namespace railmpi::launcher
