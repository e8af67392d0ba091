// The agent's side of bootstrap/agent/lost_ticket.hpp.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/event_loop.hpp"
#include "base/handles.hpp"

namespace railmpi::launcher {

class TicketDesk : NonCopyable {
 public:
  // `ticket_of` gives nothing for a process that the agent did not start as a rank.
  using TicketOf = std::function<std::optional<std::string>(pid_t)>;

  TicketDesk(EventLoop& loop, TicketOf ticket_of);

 private:
  void serve_caller() const;

  TicketOf ticket_of_;
  Fd listener_;
  std::optional<Watch> watch_;
};

}  // namespace railmpi::launcher
