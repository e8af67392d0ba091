// Who is at the other end of a local stream socket, as the kernel tells it.
#pragma once

#include <sys/types.h>

namespace railmpi {

struct LocalPeer {
  static LocalPeer behind(int socket);

  bool is_own_user() const;
  // Root, from whom nothing can be kept, counts too. So do this process's ancestors and
  // descendants, since a wrapper may give a rank another user.
  bool may_belong_to_job() const;

  // Zero if it is in a PID namespace that cannot be seen from here.
  pid_t process = 0;
  uid_t user = static_cast<uid_t>(-1);
};

}  // namespace railmpi
