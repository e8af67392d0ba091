// The limits that a batch system or `ulimit` puts on a process.
#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <string>

namespace railmpi {

// The soft limit on an RLIMIT_ resource. It is SIZE_MAX if there is none.
std::size_t soft_limit(int resource);

// errno_text(), and the limit that may be the cause if one is set.
std::string explain_errno(int number);

// Raises the soft limit on open files, as far as the hard one, if this descriptor is past half of
// it. A rank's connections then take none of the room that the program counts on.
void leave_room_above(int fd);

// sendmsg() for a message that carries a descriptor. Those that a user has on their way count
// against `ulimit -n`, so this waits for their receivers to take some.
bool send_with_descriptor(int socket, const msghdr& message);

}  // namespace railmpi
