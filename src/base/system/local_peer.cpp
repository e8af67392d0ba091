#include "base/system/local_peer.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/system/process_table.hpp"

namespace railmpi {
namespace {

bool descends_from(pid_t process, pid_t ancestor) {
  while (process > 0 && process != ancestor) process = parent_process_of(process);
  return process > 0;
}

}  // namespace

LocalPeer LocalPeer::behind(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  return {peer.pid, peer.uid};
}

bool LocalPeer::is_own_user() const { return user == geteuid(); }

bool LocalPeer::may_belong_to_job() const {
  return is_own_user() || user == 0 || descends_from(process, getpid()) ||
         descends_from(getpid(), process);
}

}  // namespace railmpi
